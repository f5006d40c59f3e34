/** Long logs with every kind of event that a ledger folds. The same seed gives the same log. */
import type { TurnwiseEvent } from "@turnwise/transcript";

export function randomLog(seed: number, turns: number): TurnwiseEvent[] {
  let state = seed;
  const below = (count: number) => {
    state = (state * 48271) % 2147483647;
    return state % count;
  };
  const pick = (...values) => values[below(values.length)];
  const events: TurnwiseEvent[] = [];
  let seq = 0;
  const write = (turnId, body) => {
    seq += 1 + below(2);
    events.push({ ...body, conversationId: "chat", ...(turnId && { turnId }), seq, at: 1000 + 7 * seq });
  };
  const text = () => `${pick("a", "é\0", "\ud83d", '"', " ")} ${below(1000)}`.repeat(below(60) === 0 ? 5000 : 1);
  const part = () => ({ type: "text", text: text() });
  const media = () => ({ type: pick("image", "file"), mediaType: "text/plain", blob: `blob-${below(9)}` });
  const parts = () => pick([part()], [part()], [part(), media()], [media()]);
  const awkward = () => pick(["Map", ["a", 1]], JSON.parse('{"__proto__":{"a":[]}}'), { list: ["Ledger", {}] }, null);
  const usage = () => ({ inputTokens: below(900), outputTokens: below(90) });
  const error = { code: "rate-limited", message: "Later" };
  const deferred: string[] = [];
  const waiting: string[] = [];

  const call = (turnId) => {
    const id = `call-${seq}`;
    const activity = { id, kind: "tool", name: pick("read", "skill", "a b"), input: awkward() };
    write(turnId, { type: "activity.upsert", step: 1, activity: { ...activity, status: "pending" } });
    const request = { id, kind: "approval", turnId, activityId: id, tool: "read", input: awkward(), actions: [] };
    const status = pick("completed", "completed", "failed", "background", "deferred");
    if (status === "deferred") {
      deferred.push(id);
      write(turnId, { type: "request.opened", request: { ...request, deferred: true } });
    } else if (below(3) === 0) {
      write(turnId, { type: "request.opened", request, grants: [`["tool","t${below(5)}"]`] });
      write(turnId, {
        type: "request.resolved",
        requestId: id,
        by: "user",
        answer: { decision: "allow", remember: true },
      });
    }
    if (below(5) === 0) write(turnId, { type: "input.added", input: parts() });
    const attachments = pick(undefined, undefined, [media()]);
    write(turnId, { type: "activity.upsert", step: 1, activity: { ...activity, status, output: text(), attachments } });
  };
  const compaction = () => ({ through: below(seq), summary: text(), droppedThrough: pick(undefined, seq) });
  const inTurn = [
    () => ({ type: "content.delta", itemId: "item", step: 1, text: "a" }),
    () => ({ type: "item.completed", itemId: "item", step: 1, kind: "reasoning", text: text(), startSeq: seq }),
    () => ({ type: "step.completed", step: 1, model: "m", usage: usage(), vendor: { data: awkward() } }),
    () => ({ type: "notice", code: "note", message: `note ${below(3)}` }),
    () => ({ type: "input.added", input: parts(), origin: pick(undefined, "repair") }),
    () => ({ type: "context.refused", model: pick("m", "n"), parts: [text().slice(0, 9)] }),
    () => ({ type: "context.compacted", model: pick(undefined, "m"), ...compaction() }),
    () => ({ type: "provider.switched", from: "m", to: "n", error: pick(undefined, error) }),
    () => ({ type: "session.bound", provider: pick("a", "b"), sessionId: "s", status: "prompting", seen: seq }),
    () => ({ type: "session.followed", provider: "a", sessionId: "s", kept: below(3), markIds: ["abcd"] }),
    () => ({ type: "plan.updated", entries: [{ text: "Plan", status: "pending" }] }),
    () => ({ type: "budget.set", budget: { tokens: below(9000) } }),
    () => ({ type: "folder.isolated", workdir: `/work-${below(3)}`, setup: pick(undefined, "make") }),
    () => ({ type: "files.undone", paths: ["a.txt"] }),
    () => ({ type: "files.seen", uncovered: [{ path: "big.bin" }] }),
  ];

  for (let turn = 0; turn < turns; turn++) {
    let turnId = `turn-${turn}`;
    const options = pick({}, {}, { budget: { tokens: 5 } }, { model: [pick("m", "n")] });
    if (below(30) === 0) write(`later-${turn}`, { type: "turn.queued", input: parts(), options: { at: 9e14 } });
    const requestId = below(4) === 0 ? deferred.shift() : undefined;
    const by = pick("user", "withdrawn");
    if (requestId) write(undefined, { type: "request.resolved", requestId, by, answer: { decision: "allow" } });
    if (waiting.length > 0 && below(2) === 0) {
      turnId = waiting.shift() as string;
      write(turnId, { type: "turn.resumed", using: "m" });
    } else {
      const decided = requestId && by === "user" ? { requestId, turnId, activityId: requestId } : undefined;
      const input = decided || below(8) === 0 ? [] : parts();
      const origin = input.length === 0 && !decided ? pick("continue", "agent") : undefined;
      write(turnId, { type: "turn.queued", input, options, decided, origin });
      write(turnId, { type: "turn.started", model: ["m"], using: "m" });
      if (input.length > 0 && below(6) === 0) write(turnId, { type: "input.expanded", input: parts() });
    }
    const section = { name: pick("folder", "time"), placement: pick("turn", "instructions"), text: text() };
    if (below(2) === 0) write(turnId, { type: "context.added", sections: [section], replacesInstructions: true });
    for (let count = below(4); count > 0; count--) below(3) === 0 ? call(turnId) : write(turnId, pick(...inTurn)());
    if (below(4) > 0) write(turnId, { type: "item.completed", itemId: "item", step: 1, kind: "content", text: text() });
    const waits = below(25) === 0;
    if (waits) waiting.push(turnId);
    const ending = pick({ type: "turn.completed", reason: "done" }, { type: "turn.failed", error });
    write(turnId, waits ? { type: "turn.waiting", until: 9e14, error } : { ...ending, usage: usage() });
  }
  return JSON.parse(JSON.stringify(events));
}
