/** `chat.compact()`: a summary takes the place of the history, for every provider from here on. */
import { TurnwiseError } from "@turnwise/transcript";
import { type Summarizer, summarize } from "../context/summary.ts";
import { furthest, viewOf } from "../context/view.ts";
import { shortId } from "../ids.ts";
import type { Target } from "../targets.ts";
import { spawn } from "./agent/spawn.ts";
import { answer } from "./answer.ts";
import type { Run } from "./run.ts";
import { asText, summarizerFor } from "./summarizer.ts";

/** The window to assume if the provider does not report one. After an overflow, smaller batches are tried. */
const DEFAULT_WINDOW = 128_000;
/** The most tokens of the user's own words and of skills that are kept word for word beside the summary. */
const MAX_KEPT_TOKENS = 4000;

/** Summarizes the whole history. If any of it cannot be summarized, this throws and the history stays as it was. */
export async function compactNow(run: Run): Promise<void> {
  const { history, scope, targets } = run;
  const { tokens } = history.read();
  const earlier = furthest(history.compactions.filter(({ summary, droppedThrough }) => summary && !droppedThrough));
  const old = history.after(earlier?.through ?? 0);
  const last = old.findLast(({ seq }) => Number.isInteger(seq))?.seq;
  if (last === undefined && (!earlier || earlier.requested)) return;

  const [target] = targets;
  const writer = summarizerFor(run, target, { onFailure() {} }) ?? agentSummarizer(run, target);
  const room = (await target.provider.contextTokens?.(target.model, tokens)) ?? DEFAULT_WINDOW;
  const written = last === undefined ? earlier : await summarize(writer, old, { summary: earlier?.summary, room });
  if (!written || (written.through ?? 0) < (last ?? 0)) {
    throw new TurnwiseError({
      code: "incomplete",
      problem: "No whole summary could be had, so the history stays as it is.",
      remedy: "Try again, or set `summarizer` to another model.",
    });
  }
  const event = {
    type: "context.compacted",
    requested: true,
    through: written.through,
    summary: written.summary,
    keptTokens: Math.floor(Math.min(MAX_KEPT_TOKENS, room / 10, tokens / 4)),
    summarized: old.length,
    dropped: 0,
    cleared: 0,
  } as const;
  scope.write({ ...event, context: { tokens: Math.ceil(viewOf(history, { ...event, run: history.run }).tokens) } });
}

/** Has an agent write the summary, as a read-only worker in a separate session. */
function agentSummarizer(run: Run, { provider, reference }: Target): Summarizer {
  const { scope, signal } = run;
  return {
    window: async () => undefined,
    asText: (messages) => asText(run, provider, messages),
    async ask(prompt, { instructions }) {
      // The activity has no `input`, so models do not see it as a tool call in the history.
      const callId = shortId();
      scope.upsert(callId, { kind: "agent", name: "summarize", title: "Summary", status: "running" });
      const input = [{ type: "text" as const, text: `${instructions} Use no tools.\n\n${prompt}` }];
      const options = { model: reference, worker: { name: "summary", input, callId }, tools: [], readOnly: true };
      const { status, reason, text, error } = await spawn(run, options, signal, answer);
      scope.upsert(callId, { status });
      signal.throwIfAborted();
      if (error) throw TurnwiseError.from(error);
      return { text, reason: reason === "done" || reason === "refusal" ? reason : "length" };
    },
    onRefused(count) {
      const message = `${reference} refused ${count} of the messages, which the summary leaves out.`;
      scope.notice({ code: "history-refused", level: "warning", message });
    },
  };
}
