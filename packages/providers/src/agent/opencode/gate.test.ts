import { existsSync } from "node:fs";
import { afterEach, expect, test } from "vitest";
import { type Gate, openGate, type Supervisor } from "./gate.ts";

let gate: Gate;
afterEach(() => gate?.close());

/** Loads the plugin as OpenCode would, and gives its hook. */
async function hookOf(decide: Supervisor["decide"]) {
  gate = await openGate({}, async () => ({ decide }) as Supervisor, { trusted: false });
  const { TurnwiseGate } = await import(JSON.parse(gate.env.OPENCODE_CONFIG_CONTENT as string).plugin[0]);
  const hooks = await TurnwiseGate({ directory: gate.folder });
  return (args: object) => hooks["tool.execute.before"]({ tool: "bash", sessionID: "s", callID: "c" }, { args });
}

test("the plugin replaces edited input whole", async () => {
  const args = { command: "a", workdir: "/" };
  await (await hookOf(async () => ({ decision: "allow", input: { command: "b" } })))(args);
  expect(args).toEqual({ command: "b" });
});

test("the plugin stops a call when the host throws, and when it is gone", async () => {
  const hook = await hookOf(() => Promise.reject(new Error("Broken.")));
  await expect(hook({})).rejects.toThrow("Broken.");
  await gate.close();
  await expect(hook({})).rejects.toThrow(/fetch/);
  expect(existsSync(gate.folder)).toBe(false);
});

test("only a directory that loaded the plugin counts as guarded", async () => {
  await hookOf(async () => ({ decision: "deny" }));
  await gate.check(gate.folder);
  await expect(gate.check(".")).rejects.toMatchObject({ code: "policy-not-enforced" });
});

test("the user's own inline config is kept, as people type it", async () => {
  const open = (OPENCODE_CONFIG_CONTENT: string) =>
    openGate({ OPENCODE_CONFIG_CONTENT }, expect.fail as never, { trusted: true });
  gate = await open('\ufeff{ // mine\r\n "model": "a/b", "plugin": ["theirs",], }');
  expect(JSON.parse(gate.env.OPENCODE_CONFIG_CONTENT as string)).toEqual({
    model: "a/b",
    snapshot: false,
    plugin: ["theirs", expect.stringMatching(/^file:.*gate\.mjs$/)],
  });
  await expect(open("{ model")).rejects.toMatchObject({ code: "invalid-config" });
});
