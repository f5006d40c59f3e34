import { expect, test } from "vitest";
import { commandTool, runsItsPrompt, start } from "./setup.ts";

const launcher = { stateFolder: async () => "", confine: async () => ({}) };
const autoSandbox = { check: async () => {}, erase: async () => {}, launcher: () => launcher };

async function startWith(app = {}, script = runsItsPrompt, options = {}) {
  const ran = [];
  const tool = commandTool([]);
  const execute = ({ command }, call) => ran.push(`${command} ${call.launcher ? "inside" : "outside"}`);
  const tools = [{ ...tool, execute }];
  return { ran, ...(await start(script, { app: { tools, autoSandbox, approve: undefined, ...app }, ...options })) };
}

test("a saved trust holds for every turn of that conversation, and of no other", async () => {
  const policy = [
    { effect: "command", match: "rm *", decision: "deny" },
    { effect: "command", match: "make *", decision: "allow" },
  ];
  const { client, ran, ended } = await startWith({ policy });
  await client.configure("auto", { trust: "auto" });
  await client.configure("look", { trust: "read-only" });
  for (const id of ["auto", "look", "other"]) {
    for (const command of ["touch", "rm", "make"]) await client.send(id, `${command} ${id}`, { readOnly: false });
    await ended(id, 3);
  }
  expect(ran).toEqual(["touch auto inside", "make auto inside", "make other outside"]);
  await expect(client.send("other", "touch it", { trust: "auto" })).rejects.toThrow("trust");
});

test("a turn that is continued after auto was taken back asks", async () => {
  const script = [{ fault: { status: 401 } }, { calls: [{ name: "run", input: { command: "touch it" } }] }, "Done"];
  const { client, ran, ended } = await startWith({}, script);
  await client.configure("c", { trust: "auto" });
  await client.send("c", "Go");
  await ended("c");
  await client.configure("c", { trust: "ask" });
  await client.continue("c");
  expect([(await ended("c", 2)).status, ran]).toEqual(["completed", []]);
});

test("auto is refused with no sandbox for it, on an agent that cannot be confined, and to a signed-in user", async () => {
  const bare = await startWith({ autoSandbox: undefined });
  await bare.client.configure("c", { trust: "auto" });
  await expect(bare.client.send("c", "touch it")).rejects.toMatchObject({ code: "sandbox-unavailable" });

  const { app, agent, clientOf } = await startWith({}, runsItsPrompt, { owners: true });
  const { error } = await app.conversation().send("touch it", { model: "agent", auto: true }).result;
  expect([error?.code, agent.requests]).toEqual(["sandbox-unavailable", []]);
  await expect(clientOf("ada").configure("c", { trust: "auto" })).rejects.toMatchObject({ code: "forbidden" });
});
