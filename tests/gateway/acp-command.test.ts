import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import { client, ndJsonStream } from "@agentclientprotocol/sdk";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "./setup.ts";

const bin = fileURLToPath(new URL("../../packages/cli/src/bin.ts", import.meta.url));

test.each([
  ["hangs up", (child) => child.stdin.end()],
  ["ends it", (child) => child.kill("SIGTERM")],
])("turnwise acp shows an editor the diff to approve, and exits when the editor %s", async (_name, end) => {
  const server = await scriptedServer([
    { calls: [{ name: "fs_write", input: { path: "note.txt", content: "Hello\n" } }] },
    "Written",
  ]);
  onTestFinished(() => server.close());
  const [home, cwd] = [temporaryFolder(), temporaryFolder()];
  const args = ["--conditions=@turnwise/source", bin, "acp", "--base-url", server.baseURL, "--model", "m1"];
  const child = spawn(process.execPath, args, {
    cwd: home,
    env: { HOME: home, TURNWISE_HOME: home },
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => child.kill("SIGKILL"));
  const asked = [];
  const { agent } = client({ name: "editor" })
    .onNotification("session/update", () => undefined)
    .onRequest(
      "session/request_permission",
      ({ params }) => asked.push(params.toolCall) && { outcome: { outcome: "selected", optionId: "allow" } },
    )
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));

  await agent.request("initialize", { protocolVersion: 1 });
  const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
  expect(await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "Write" }] })).toEqual({
    stopReason: "end_turn",
  });
  expect(asked).toMatchObject([
    { kind: "edit", content: [{ type: "diff", path: join(cwd, "note.txt"), newText: "Hello\n" }] },
  ]);
  expect(readFileSync(join(cwd, "note.txt"), "utf8")).toBe("Hello\n");
  end(child);
  expect(await once(child, "exit")).toEqual([0, null]);
});
