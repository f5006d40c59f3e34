import { expect, test } from "vitest";
import { agentError, classify, pairCalls, Turns } from "./index.ts";

const program = { name: "Acme", command: "acme", signIn: "acme login" };

test.each([
  ["You exceeded your current quota", 429, "quota-exceeded"],
  ["Your credit balance is too low", 400, "quota-exceeded"],
  ["prompt is too long: 210000 tokens", 400, "context-overflow"],
  ["Slow down", 429, "rate-limited"],
  ["Overloaded", 500, "overloaded"],
  ["unexpected status 401", undefined, "not-signed-in"],
  ["API Error: 502", undefined, "server-error"],
  ["The api_key field is misplaced", 400, "bad-request"],
  ["connect ECONNREFUSED 127.0.0.1:443", undefined, "unreachable"],
  ["stream disconnected before completion", undefined, "stream-cut"],
  ["Something else", undefined, "bad-response"],
])("classify %s", (message, status, code) => {
  expect(classify({ message, status })).toBe(code);
});

test("a sign-in failure names the agent's own command", () => {
  expect(agentError(program, { message: "No", status: 401 }).message).toContain(
    "Acme failed: No. Run `acme login`, or check its API key.",
  );
});

test("pairCalls joins an answer's pieces, and gives each call one result, in order", () => {
  const call = (id: string) => ({ id, name: `tool_${id}`, input: {} });
  const result = (callId: string) => ({ role: "tool", callId, name: "", text: callId, isError: false }) as const;
  expect(
    pairCalls([
      { role: "assistant", text: "Hi", calls: [call("a")] },
      { role: "assistant", text: "", calls: [call("b"), call("c")] },
      ...["c", "stray", "a"].map(result),
    ]),
  ).toEqual([
    { role: "assistant", text: "Hi", calls: ["a", "b", "c"].map(call) },
    { ...result("a"), name: "tool_a" },
    { ...result("b"), name: "tool_b", text: expect.stringContaining("Interrupted"), isError: true },
    { ...result("c"), name: "tool_c" },
  ]);
});

test("Turns holds each turn that the agent begins until it is taken up, and fails only the one that it misreads", async () => {
  const seen: string[] = [];
  const turns: Turns<string> = new Turns({
    begins: (frame) => frame === "begin",
    wake: () => seen.push("wake"),
    handle(frame) {
      if (frame === "nonsense") throw new Error("No such field");
      seen.push(frame);
      if (frame === "end") turns.finish({ reason: "done" });
    },
  });
  for (const frame of ["idle", "begin", "end", "begin", "nonsense"]) turns.receive(frame);
  expect(seen).toEqual(["idle", "wake"]);
  expect(await turns.run()).toEqual({ reason: "done" });
  expect(seen).toEqual(["idle", "wake", "begin", "end", "wake"]);
  await expect(turns.run()).rejects.toMatchObject({ code: "bad-response" });

  const stubborn = turns.run();
  expect([await turns.cancel(() => {}, 1), await stubborn]).toEqual([false, {}]);
});
