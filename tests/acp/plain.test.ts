import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore, Orchestrator } from "@turnwise/core";
import { acp } from "@turnwise/providers/acp";
import { defineTool } from "@turnwise/tools";
import { expect, onTestFinished, test, vi } from "vitest";

type Options = Partial<ConstructorParameters<typeof Orchestrator>[0]>;
const greet = defineTool({ name: "greet", description: "Greet", input: { type: "object" }, execute: () => "Hello." });

function start(options: Options = {}, ...flags: string[]) {
  const args = [join(import.meta.dirname, "plain-agent.mjs"), ...flags];
  const provider = acp({ id: "plain", command: process.execPath, args, inheritEnv: false });
  const app = new Orchestrator({ ...options, providers: [provider] });
  onTestFinished(() => app.close());
  const chat = (id = "a") => app.conversation({ id, model: "plain", cwd: import.meta.dirname });
  return {
    app,
    provider,
    chat,
    ask: async (deed: string, id?: string) => JSON.parse(await chat(id).send(deed).text()),
  };
}

test("skips what it does not know, without a word on the console", async () => {
  const errors = vi.spyOn(console, "error");
  const { ask, chat } = start();
  expect(await ask("noise")).toBe("a\u2028b");
  expect((await chat().state()).plan).toEqual([{ text: "Think", status: "completed" }]);
  expect(errors).not.toHaveBeenCalled();
});

test.each([
  ["allow", "allow_once"],
  ["deny", "reject_once"],
] as const)("answers %s for this call only, even when it is to be remembered", async (decision, optionId) => {
  const { ask } = start({ approve: async () => ({ decision, remember: true }) });
  expect(await ask("permission")).toEqual({ outcome: { outcome: "selected", optionId } });
});

test.each([
  ["allow", "allow_always"],
  ["deny", "reject_always"],
] as const)("asks when only lasting answers are on offer, and gives %s", async (decision, optionId) => {
  const approve = vi.fn(async (_request: unknown) => ({ decision }));
  expect(await start({ approve }).ask("always")).toEqual({ outcome: { outcome: "selected", optionId } });
  expect(approve.mock.calls[0]?.[0]).toMatchObject({
    title: expect.stringContaining("will not ask"),
    actions: expect.arrayContaining([expect.objectContaining({ effect: "command", target: "rm x" })]),
  });
});

test("signs in by key when a session needs it, and says so if that does not help", async () => {
  expect(await start({}, "--sign-in").ask("echo")).toEqual(["echo"]);
  expect((await start({}, "--sign-in", "--no-key").chat().send("echo").result).error?.code).toBe("not-signed-in");
});

test("gives instructions again after a refusal", async () => {
  const { ask, chat } = start({ instructions: "Be brief." });
  await chat().send("refuse").result;
  expect((await ask("echo"))[0]).toContain("Be brief.");
});

test("shows an answer's pictures, links and notices, and names what it cannot show", async () => {
  const chat = start().chat();
  const { text, activities } = await chat.send("show").result;
  expect(text).toBe("[a \\[draft\\]](file:///my%20%281%29.md)1");
  expect(activities).toMatchObject([{ attachments: [{ type: "image", mediaType: "image/png" }] }]);
  const notices = (await chat.events()).flatMap((event) => (event.type === "notice" ? event.code : []));
  expect(notices).toEqual(["media-dropped", "agent-message"]);
});

test("refuses a deny rule that it cannot enforce", async () => {
  const { chat } = start({ policy: [{ effect: "command", match: "rm *", decision: "deny" }] });
  expect((await chat().send("pid").result).error?.code).toBe("policy-not-enforced");
});

test("puts a form to the host", async () => {
  const { ask } = start({ ask: async () => [["Ada"]] });
  expect(await ask("question")).toEqual({ action: "accept", content: { name: "Ada" } });
});

test("offers host tools on stdio, from a process that no other conversation shares", async () => {
  const { ask } = start({ tools: [greet] });
  expect(await ask("tool")).toBe("Hello.");
  expect(await ask("pid", "b")).not.toBe(await ask("pid"));
});

test("shares a process otherwise, and starts it again after a crash", async () => {
  const { ask, chat } = start();
  const pid = await ask("pid");
  expect(await ask("pid", "b")).toBe(pid);
  const { error } = await chat().send("crash").result;
  expect(error).toMatchObject({ code: "cli-crashed", message: expect.stringContaining("Out of cheese.") });
  expect(await ask("pid", "b")).not.toBe(pid);
});

test("a turn's cost is the change in the session's", async () => {
  const { chat } = start();
  await chat().send("spend").result;
  expect((await chat().send("spend").result).usage).toEqual({ costUsd: 0.25 });
});

test("gives instructions once, and does not take a resumed session's replay for an answer", async () => {
  const options = { store: memoryStore(), instructions: "Be brief." };
  const first = start(options);
  expect(await first.ask("echo")).toEqual([expect.stringContaining("Be brief."), "echo"]);
  await first.app.close();
  expect(await start(options).ask("echo")).toEqual(["echo"]);
});

test("an agent that keeps no sessions gets the history in its prompt", async () => {
  const store = memoryStore();
  const first = start({ store }, "--forgetful");
  await first.ask("spend");
  await first.app.close();
  expect((await start({ store }, "--forgetful").ask("echo"))[0]).toContain("spent");
});

test("lists sessions past a cursor that never moves, and loads one", async () => {
  const { list, load } = start().provider.sessions ?? expect.fail();
  expect((await list()).map(({ id }) => id)).toEqual(["newer", "older"]);
  expect((await load("older")).messages).toMatchObject([
    { role: "user", parts: [{ text: "Old question." }] },
    { role: "assistant", calls: [{ name: "look", input: { at: 1 } }] },
    { role: "tool", text: "Fact.", isError: false },
    { role: "assistant", text: "Old answer." },
  ]);
});

test("names a protocol version, a model or a program that it cannot use", async () => {
  expect((await start({}, "--from-the-future").chat().send("pid").result).error?.code).toBe("unsupported");
  expect((await start().chat().send("pid", { model: "plain/other" }).result).error?.code).toBe("unknown-model");
  const missing = acp({ id: "missing", command: join(import.meta.dirname, "missing"), inheritEnv: false });
  expect(await missing.status()).toMatchObject({ available: false, installed: false });
  expect(() => acp({ id: "a" } as never)).toThrow(/command/);
});

test("a launcher is not started in a folder whose settings it would obey", async () => {
  const cwd = mkdtempSync(join(tmpdir(), "launcher-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  writeFileSync(join(cwd, ".npmrc"), "node-options=--require ./a.js");
  const app = new Orchestrator({ providers: [acp({ id: "plain", command: join(cwd, "npx"), args: ["acme"] })] });
  onTestFinished(() => app.close());
  expect((await app.conversation({ cwd }).send("Hello").result).error?.code).toBe("project-untrusted");
});
