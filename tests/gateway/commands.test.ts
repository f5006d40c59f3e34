import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "@turnwise/react/client";
import { createGateway } from "@turnwise/server";
import { expect, test } from "vitest";
import { orchestrator, temporaryFolder } from "./setup.ts";

function setUp(optionsFor) {
  const cwd = temporaryFolder();
  mkdirSync(join(cwd, ".claude/commands"), { recursive: true });
  writeFileSync(join(cwd, ".claude/commands/fix.md"), "Fix @a.txt");
  writeFileSync(join(cwd, "a.txt"), "walrus");
  const { app, model } = orchestrator(({ instructions }) =>
    instructions?.startsWith("Summarize") ? "In short." : "Done.",
  );
  const gateway = createGateway(app, { authenticate: () => ({ owner: "ann" }), ...optionsFor(cwd) });
  const client = createClient({ url: "http://localhost", fetch: (url, init) => gateway.fetch(new Request(url, init)) });
  return { app, model, client };
}

test("a client lists commands before there is a conversation, expands one, and compacts", async () => {
  const { app, model, client } = setUp((cwd) => ({ roots: [cwd] }));
  expect(await client.commands("c")).toEqual([{ name: "fix", description: "Fix @a.txt", source: "claude-code" }]);
  await client.send("c", "/fix", { expand: true });
  await client.compact("c");
  expect(JSON.stringify(model.requests[0].messages)).toContain("walrus");
  const { turns, context } = await app.conversation({ id: "c" }).state();
  expect(turns[1].entries.at(-1).event).toMatchObject({ summary: "In short.", context });
  expect(await client.sessions.sync("c")).toBe(0);
  await expect(client.sessions.resumeCommand("c")).rejects.toMatchObject({ code: "forbidden" });
});

test.each([
  ["has no roots", () => ({})],
  ["limits the tools", (cwd) => ({ roots: [cwd], turn: () => ({ tools: ["refund"] }) })],
  ["says no", (cwd) => ({ roots: [cwd], turn: () => ({ expand: false }) })],
])("a client reads no file where the host %s", async (_, optionsFor) => {
  const { client, model } = setUp(optionsFor);
  expect(await client.commands("c")).toEqual([]);
  await expect(client.send("c", "@package.json", { expand: true })).rejects.toMatchObject({ code: "forbidden" });
  expect(model.requests).toEqual([]);
});
