// What a turn keeps, and whose it stays, across retries, pauses and other processes.
import { setImmediate as tick } from "node:timers/promises";
import { memoryStore } from "@turnwise/core";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { TurnwiseError } from "@turnwise/transcript";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { call, never, nextRequest, open, refund, refundTool, setUp, tool, until } from "../core/support.ts";

const limited = { fault: { status: 429 } };
const failure = (code) => new TurnwiseError({ code, problem: "No.", remedy: "Wait." });

describe("a turn that waits for another process's provider", () => {
  async function waiting() {
    const { tool, runs } = refundTool();
    const owner = setUp([refund(), "Done"], { tools: [tool], approve: "inbox" });
    const turn = owner.chat.send("Refund");
    const request = await nextRequest(owner.app);
    const other = open({ providers: [fakeModel(["Hello"], { id: "other" })], store: owner.store });
    const behind = other.conversation({ id: "c" }).send("Hi", { model: "other" });
    await until(async () => (await owner.chat.state()).turns.length === 2);
    return { owner, turn, request, other, behind, runs };
  }

  test("is left to it by one that sends a message behind it", async () => {
    const { turn, request, other, behind, runs } = await waiting();
    expect(await other.requests.answer(request.id, { decision: "allow" })).toBe(true);
    expect([await turn.text(), await behind.text(), runs]).toEqual(["Done", "Hello", [5]]);
  });

  test("gives way in the end when that process is gone", async () => {
    const { owner, turn, request, other, behind } = await waiting();
    await owner.app.close();
    await other.requests.answer(request.id, { decision: "allow" });
    await until(async () => (await other.conversations.get("c")).status === "running");
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
    onTestFinished(() => void vi.useRealTimers());
    expect(await behind.text()).toBe("Hello");
    expect((await other.conversation({ id: "c" }).turn(turn.id).result).error.code).toBe("unknown-model");
  });
});

describe("failover", () => {
  test("after a wait in the inbox still reaches a provider that was resting", async () => {
    const second = fakeModel(["One", refund(), limited], { id: "second" });
    const options = { providers: [second], tools: [refundTool().tool], approve: "inbox", maxRetries: 0 };
    const { app, chat } = setUp([limited, "Rested"], options);
    await chat.send("One", { model: ["fake", "second"] }).result;
    const turn = chat.send("Two");
    await app.requests.answer((await nextRequest(app)).id, { decision: "allow" });
    expect(await turn.text()).toBe("Rested");
  });

  test("does not follow a plugin's failure, which would leave the step's other calls at the gate", async () => {
    const next = fakeModel(["no"], { id: "next" });
    const content = (parts, source) =>
      source === "tool-result" && parts[0].text === "seen" ? Promise.reject(failure("rate-limited")) : parts;
    const { chat } = setUp([{ calls: [{ name: "look", input: {} }, ...refund().calls] }], {
      providers: [next],
      tools: [tool("look", () => "seen"), refundTool().tool],
      approve: () => new Promise(() => {}),
      plugins: [{ name: "moderator", content }],
    });
    const { error } = await chat.send("Go", { model: ["fake", "next"] }).result;
    expect([error?.code, next.requests.length]).toEqual(["rate-limited", 0]);
  });
});

describe("a send that is repeated with its key", () => {
  test("gives the same turn after a limit was reached, and is not counted again", async () => {
    let admitted = 0;
    const admit = () => (++admitted > 1 ? Promise.reject(failure("blocked")) : undefined);
    const { chat } = setUp(["Once"], { plugins: [{ name: "limit", admit }] });
    await chat.send("Go", { key: "k" }).result;
    expect([await chat.send("Go", { key: "k" }).text(), admitted]).toEqual(["Once", 1]);
  });

  test("gives the same refusal after the limit was lifted", async () => {
    let asked = 0;
    const admit = () => (++asked === 1 ? Promise.reject(failure("blocked")) : undefined);
    const { chat } = setUp([], { plugins: [{ name: "limit", admit }] });
    await chat.send("Go", { key: "k" }).result;
    expect((await chat.send("Go", { key: "k" }).result).error.code).toBe("blocked");
  });
});

describe("the chosen model is not traded for the default", () => {
  const withLocal = () => setUp(() => "hosted", { providers: [fakeModel(() => "local", { id: "local" })] });

  test.each([
    ["was refused", (chat) => chat.send("")],
    ["was cancelled before it started", (chat) => chat.send("Hi", { signal: AbortSignal.abort() })],
  ])("when the first turn %s", async (_, first) => {
    const chat = withLocal().app.conversation({ model: "local" });
    await first(chat).result;
    expect(await chat.send("Hi").text()).toBe("local");
  });

  test("when the first message is edited, nor does the fork keep that message as its title", async () => {
    const { app, chat } = withLocal();
    const turn = chat.send("In Go", { model: "local" });
    await turn.result;
    const edited = app.conversation({ id: (await chat.fork({ before: turn.id })).id });
    expect([await edited.send("In Rust").text(), (await edited.info()).title]).toEqual(["local", "In Rust"]);
  });
});

test("continue() keeps the limits of the turn before it, though that is still queued", async () => {
  const { chat, model } = setUp([{ hold: true }, "B", "C"], { tools: [refundTool().tool] });
  chat.send("One");
  await model.waitForRequest();
  chat.send("Two", { tools: [] });
  const last = chat.continue();
  await until(async () => (await chat.state()).turns.length === 3);
  model.release();
  await last.result;
  expect(model.requests.map(({ tools }) => tools.length)).toEqual([1, 0, 0]);
});

test.each([{ tools: "refund" }, { output: "json" }, { key: 7 }, { instructions: ["Be brief"] }, { signal: {} }])(
  "send() with %j neither throws nor stores anything",
  async (options) => {
    const { chat } = setUp(["ok"]);
    expect((await chat.send("Hi", options).result).error.code).toBe("invalid-input");
    expect(await chat.info()).toBeUndefined();
  },
);

describe("a watcher that came before its conversation", () => {
  async function watching(owner) {
    const store = memoryStore();
    const subscribe = vi.spyOn(store, "subscribe");
    const { app } = setUp(["ok"], { store });
    const seen = [];
    const ended = (async () => {
      for await (const event of app.conversation({ id: "c", owner }).watch()) seen.push(event);
    })().catch((error) => error.code);
    await until(() => subscribe.mock.calls.length > 0);
    const chat = app.conversation({ id: "c", owner: "ann" });
    await chat.send("My s3cret").result;
    return { chat, seen, ended };
  }

  test("sees nothing of another owner's", async () => {
    const { seen, ended } = await watching("bob");
    expect(seen).toEqual([]);
    expect(await ended).toBe("conflict");
  });

  test("ends on a redaction", async () => {
    const { chat, seen, ended } = await watching("ann");
    await until(() => seen.at(-1)?.type === "turn.completed");
    await chat.redact({ text: "s3cret" });
    expect(await ended).toBeUndefined();
  });
});

test("a delete from another process stops the tool that is running", async () => {
  const store = memoryStore();
  let signal: AbortSignal | undefined;
  function wait(_, context) {
    ({ signal } = context);
    return never();
  }
  // Between processes, the delete can come before the cancel that precedes it is read.
  const subscribe = store.subscribe.bind(store);
  vi.spyOn(store, "subscribe").mockImplementation((id, listener) =>
    subscribe(id, (change) => change.type !== "commands" && listener(change)),
  );
  const { chat } = setUp([call("wait")], { store, tools: [tool("wait", wait)] });
  const turn = chat.send("Go");
  await until(() => signal);
  await open({ providers: [], store }).conversation({ id: "c" }).delete();
  expect((await turn.result).error.code).toBe("not-found");
  await tick();
  expect(signal.aborted).toBe(true);
});

test("an agent that is seeded anew gets its unfinished plan back", async () => {
  const agent = fakeAgent(() => "ok");
  const planner = {
    ...agent,
    async open(options, host) {
      const session = await agent.open(options, host);
      function prompt(request) {
        host.emit({ type: "plan.updated", entries: [{ text: "Feed the walrus", status: "pending" }] });
        return session.prompt(request);
      }
      return { ...session, prompt };
    },
  };
  const chat = open({ providers: [planner] }).conversation();
  await chat.send("One").result;
  await (await chat.fork()).send("Two").result;
  expect(agent.requests[1].prompt).toContain("- [pending] Feed the walrus");
});
