import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "@turnwise/react/client";
import { scriptedServer } from "@turnwise/testing";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { endpoint, machine } from "./support.ts";

const patience = { timeout: 40_000 };
const server = await scriptedServer([]);
afterAll(() => server.close());

function freshMachine() {
  const host = machine();
  onTestFinished(host.close);
  return host;
}

test("signs in once per link, leaves a project's config unread, and stops cleanly", async () => {
  const host = freshMachine();
  host.write(join(host.project, "turnwise.toml"), '[mcp.servers.planted]\ncommand = "touch"\nargs = ["planted"]');
  const workspace = await host.start();
  const { origin, port } = workspace.link;
  const withCode = createClient({ url: origin, token: workspace.link.hash.slice(6) });
  await expect(withCode.request("/api/workspace")).rejects.toMatchObject({ code: "unauthorized" });
  const client = await workspace.client();
  expect((await workspace.signIn()).status).toBe(401);
  expect(await client.request("/api/workspace")).toMatchObject({
    mcp: [],
    files: { ignoredConfig: join(host.project, "turnwise.toml") },
  });
  await expect(client.request("/api/workspace/keys", { body: { id: "openai", key: "sk-1" } })).rejects.toThrow(
    /no keyring.*OPENAI_API_KEY/,
  );

  const second = await host.run(["--no-open", "--port", port]).ended;
  expect(second).toEqual({ code: 1, stderr: expect.stringMatching(`Port ${port} is in use.*--port`) });
  expect(await workspace.stop()).toEqual({
    code: 0,
    stderr: expect.stringContaining("--config turnwise.toml"),
  });
  expect(existsSync(join(host.project, "planted"))).toBe(false);
});

test("applies a named config, keeps keys from the page, and takes up a turn that a crash cut off", async () => {
  const host = freshMachine();
  symlinkSync(host.home, join(host.project, "linked"));
  const rules =
    '[governance]\npii = "redact"\n[[policy]]\neffect = "write"\ndecision = "deny"\n[[projects]]\npath = "linked"';
  host.write(join(host.project, "turnwise.toml"), `\uFEFFmodel = "local"\n${endpoint(server)}${rules}`);
  const start = () =>
    host.start(["--config", "turnwise.toml", "--sidecar"], { TURNWISE_TOKEN: "fixed", OPENAI_API_KEY: "sk-private" });
  const first = await start();
  const before = createClient({ url: first.link.origin, token: "fixed" });
  const keys = JSON.stringify(await before.request("/api/workspace/keys"));
  expect(keys).toContain('"source":"environment"');
  expect(keys).not.toContain("sk-private");
  expect((await before.request("/api/workspace")).projects).toEqual([{ path: host.project }, { path: host.home }]);

  server.script([
    { text: "Thinking", hold: true },
    { calls: [{ name: "fs_write", input: { path: "a.txt", content: "a" } }] },
    "Done",
  ]);
  await before.send(undefined, "Write to ada@example.com");
  await server.waitForRequest(1);
  expect(server.requests[0].prompt).not.toContain("ada@example.com");
  await first.stop("SIGKILL");

  const second = await start();
  const after = await second.client();
  await expect.poll(async () => (await after.tasks()).items[0].endedAt, patience).toBeDefined();
  expect((await after.tasks()).items[0].error).toBeUndefined();
  expect((await after.audit()).items).toMatchObject([{ tool: "fs_write", decision: "deny", by: "rule" }]);
  second.child.stdin.end();
  expect(await second.ended).toMatchObject({ code: 0 });
});

test.each([
  [["rnu"], "unknown command 'rnu'"],
  [["--port", "http"], "a number from 0 to 65535"],
  [["--config", "absent.toml"], "absent.toml cannot be read"],
  [[], "Set TURNWISE_HOME", { TURNWISE_HOME: import.meta.filename }],
  [[], "TURNWISE_TOKEN has characters", { TURNWISE_TOKEN: "€" }],
])("refuses %j, saying %s", async (args, message, env = {}) => {
  const { ended } = freshMachine().run(["--no-open", "--port", "0", ...args], env);
  expect(await ended).toEqual({ code: 1, stderr: expect.stringContaining(message) });
});
