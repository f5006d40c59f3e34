import { expect, onTestFinished, test, vi } from "vitest";
import type { RunContext } from "../run.ts";
import { PromptRun } from "./run.ts";

/** A prompt that OpenCode has begun on. Races like these cannot be staged on the real server. */
function begun(reply: (path: string) => unknown = () => ({})) {
  const request = vi.fn(async (_method: string, path: string, _options: object) => reply(path));
  const server = { request, listeners: new Set(), process: { redact: String } };
  const run = new PromptRun(
    { server, host: { emit() {} }, sessionId: "s", cwd: "/", toolPrefix: "t_" } as unknown as RunContext,
    { isFirst: false },
  );
  const status = (type: string) => run.hear("session.status", { sessionID: "s", status: { type } });
  const answer = (parentID: string, finish = "stop") => {
    status("busy");
    for (const time of [{}, { completed: 1 }]) {
      run.hear("message.updated", {
        sessionID: "s",
        info: { id: `${parentID}-answer`, role: "assistant", parentID, time, finish },
      });
    }
    status("idle");
  };
  const outcome = run.run([]);
  status("busy");
  return {
    run,
    request,
    status,
    answer,
    outcome,
    paths: () => request.mock.calls.map(([, path]) => path.split("/").at(-1)),
  };
}

test("a steering message that is stored just after the loop ended is still answered in this turn", async () => {
  const stored = Promise.withResolvers<object>();
  const { run, answer, outcome, paths } = begun((path) => (path.endsWith("message") ? stored.promise : {}));
  const steered = run.steer([]);
  await vi.waitUntil(() => paths().includes("message"));
  answer("msg_1");
  stored.resolve({ info: { id: "msg_2" } });
  expect(await steered).toBe(true);
  await vi.waitUntil(() => paths().length === 3);
  answer("msg_2");
  expect(await outcome).toEqual({ reason: "done" });
  expect(paths()).toEqual(["prompt_async", "message", "prompt_async"]);
  expect(await run.steer([])).toBe(false);
});

type Begun = ReturnType<typeof begun>;
const error = (name: string) => ({ sessionID: "s", error: { name, data: { message: "The database is locked." } } });

test.each<[string, (prompt: Begun) => unknown, RegExp]>([
  ["before any model call", ({ status }) => status("idle"), /stopped before/],
  ["after a call of a tool", ({ answer }) => answer("msg_1", "tool-calls"), /stopped before/],
  [
    "on an abort that was not ours",
    ({ run, answer }) => [run.hear("session.error", error("MessageAbortedError")), answer("msg_1", "")],
    /stopped before/,
  ],
  [
    "and says why only then",
    ({ run, status }) => [status("idle"), setTimeout(() => run.hear("session.error", error("UnknownError")), 50)],
    /database is locked/,
  ],
  [
    "and then goes on",
    ({ answer }) => [answer("msg_1", "tool-calls"), setTimeout(() => answer("msg_2", "length"), 50)],
    /^length$/,
  ],
])("it is no answer when OpenCode goes idle %s", async (_when, stage, expected) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const prompt = begun();
  const ending = prompt.outcome.then(({ reason }) => reason, String);
  stage(prompt);
  await vi.advanceTimersByTimeAsync(1000);
  expect(await ending).toMatch(expected);
});

test("OpenCode's own request about a call that the gate never saw is rejected, with a message", async () => {
  const { run, request, answer, outcome } = begun();
  run.hear("permission.asked", { sessionID: "s", id: "p", permission: "bash", tool: { callID: "c" } });
  answer("msg_1");
  await outcome;
  const body = { reply: "reject", message: expect.any(String) };
  expect(request).toHaveBeenLastCalledWith("POST", "/permission/p/reply", { cwd: "/", body });
});

test.each([
  ["a limit per minute is left to OpenCode's retry", "Please retry in 1.2s.", ["prompt_async"]],
  ["a spent quota stops it", "Quota exceeded for requests per day.", ["prompt_async", "abort"]],
])("%s", async (_behaviour, detail, expected) => {
  const { run, answer, outcome, paths } = begun();
  const message = `You exceeded your current quota. ${detail}`;
  run.hear("session.status", { sessionID: "s", status: { type: "retry", attempt: 1, next: Date.now(), message } });
  await new Promise(setImmediate);
  answer("msg_1");
  await outcome.catch(() => {});
  expect(paths()).toEqual(expected);
});
