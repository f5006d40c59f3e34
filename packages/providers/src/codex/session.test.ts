/** What the real Codex cannot be made to do, played by a stand-in. */
import { tmpdir } from "node:os";
import type { AgentEvent, AgentHost } from "@turnwise/transcript/provider";
import { expect, onTestFinished, test } from "vitest";
import { codex } from "./index.ts";

/** It sends `frames` in a turn, and when all requests among them are answered, says the answers and ends the turn. */
function standIn(approvalPolicy: string, frames: object[]) {
  const source = `
    const send = (message) => console.log(JSON.stringify(message));
    const frames = ${JSON.stringify(frames)}, answers = {}, turn = { id: "turn", status: "completed" };
    const results = { "config/read": { config: {} }, "thread/start": { thread: { id: "t" }, approvalPolicy: "${approvalPolicy}" }, "turn/start": { turn } };
    require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
      const { id, method, result } = JSON.parse(line);
      if (method && id) send({ id, result: results[method] ?? { codexHome: "/nowhere" } });
      if (method === "turn/start") [{ method: "turn/started", params: { threadId: "t", turn } }, ...frames].forEach(send);
      if (!method) answers[id] = result ?? "refused";
      if (method || Object.keys(answers).length < frames.filter((frame) => "id" in frame).length) return;
      send({ method: "item/agentMessage/delta", params: { threadId: "t", itemId: "m", delta: JSON.stringify(answers) } });
      send({ method: "turn/completed", params: { threadId: "t", turn } });
    });`;
  const provider = codex({ command: process.execPath, args: ["-e", source, "--"], inheritEnv: false });
  onTestFinished(() => provider.close?.());
  const events: AgentEvent[] = [];
  const host = { emit: (event: AgentEvent) => events.push(event), authorize: async () => ({ decision: "allow" }) };
  const options = { cwd: tmpdir(), history: [], tools: [], signal: new AbortController().signal };
  return { events, opening: provider.open(options, host as unknown as AgentHost) };
}

test("a Codex that will not ask is not used", async () => {
  await expect(standIn("on-request", []).opening).rejects.toMatchObject({ code: "policy-not-enforced" });
});

test("what cannot be judged is refused, and a sub-agent that speaks before it is announced is heard", async () => {
  const approval = "item/commandExecution/requestApproval";
  const { opening, events } = standIn("untrusted", [
    { id: 0, method: approval, params: { threadId: "t", itemId: "a" } },
    { id: 1, method: "item/fileChange/requestApproval", params: { threadId: "t", itemId: "unseen" } },
    { id: 2, method: "item/novelty/requestApproval", params: { threadId: "t" } },
    { id: 3, method: "execCommandApproval", params: {} },
    { id: 4, method: approval, params: { threadId: "child", itemId: "b", command: "ls" } },
    {
      method: "item/completed",
      params: { threadId: "t", item: { type: "subAgentActivity", id: "s", agentThreadId: "child" } },
    },
  ]);
  await (await opening).prompt({ input: [], settings: {} });
  const answers = events.flatMap((event) =>
    event.type === "content.delta" ? Object.values(JSON.parse(event.text)) : [],
  );
  expect(answers).toEqual([
    { decision: "decline" },
    { decision: "decline" },
    "refused",
    "refused",
    { decision: "accept" },
  ]);
});
