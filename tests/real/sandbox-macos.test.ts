/**
 * The macOS side, on Linux. A stand-in for `sandbox-exec` keeps the profile and runs the program unconfined. So this
 * shows what the profile says and that agents find their way, not what Seatbelt does with it.
 */

import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { sandbox } from "@turnwise/process/sandbox";
import { acp } from "@turnwise/providers/acp";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { opencode } from "@turnwise/providers/opencode";
import { omp, pi } from "@turnwise/providers/pi";
import { type AgentName, fakeModel, scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { terminalTools } from "@turnwise/tools/terminal";
import { expect, onTestFinished, test, vi } from "vitest";
import { folder, serve } from "../toolbox/support/harness.ts";
import { realAgent } from "./support/agents.ts";

const standIn = vi.hoisted(() => ({ path: "" }));
vi.mock("../../packages/process/src/sandbox/bubblewrap.ts", async () => {
  const { seatbelt } = await import("../../packages/process/src/sandbox/seatbelt.ts");
  return { bubblewrap: () => seatbelt(standIn.path) };
});

function keepProfile() {
  standIn.path = join(folder(), "sandbox-exec");
  writeFileSync(standIn.path, '#!/bin/sh\nprintf %s "$2" > "$0.sb"; shift 2; exec "$@"', { mode: 0o755 });
  return () => readFileSync(`${standIn.path}.sb`, "utf8");
}

/** The last of our rules that names the operation and matches the path. */
function allows(profile: string, operation: string, path: string) {
  const rules = [...profile.matchAll(/^\((allow|deny) ([a-z* -]+) \((subpath|literal) (".*")\)\)$/gm)];
  const last = rules.findLast(([, , operations, filter, quoted]) => {
    const top = JSON.parse(quoted);
    const isBelow = filter === "subpath" && (top === "/" || path.startsWith(`${top}/`));
    return operations.split(" ").includes(operation) && (path === top || isBelow);
  });
  return last?.[1] === "allow";
}

const accessAt = (profile: string, path: string) =>
  (allows(profile, "file-read*", path) ? "r" : "") + (allows(profile, "file-write*", path) ? "w" : "");
const portsIn = (profile: string) =>
  [...profile.matchAll(/\(allow network-outbound \(remote ip "localhost:(.*)"/g)].map(([, port]) => port);

test("the profile follows the policy, and only a server of the program's own needs no approval", async () => {
  const profileOf = keepProfile();
  const other = await serve((_, response) => response.end());
  const own = `const s = require("http").createServer((q, r) => r.end("own")).listen(0, "127.0.0.1", async () => {
    console.log(await (await fetch("http://127.0.0.1:" + s.address().port)).text()); process.exit() })`;
  const HOME = folder({ ".ssh/id": "", "Library/Keychains/a": "", "notes.txt": "" });
  const files = { ".env": "", "hr/pay": "", "hr/README": "", ".git/HEAD": "", "own.cjs": own, "hooks/a": "" };
  const script = `echo $TMPDIR $HTTPS_PROXY; ${process.execPath} own.cjs; curl -s ${other.url}`;
  const name = `a "b's" [c]`;
  const inProject = Object.entries({ ...files, "try.sh": script }).map(([path, text]) => [`${name}/${path}`, text]);
  const cwd = join(folder(Object.fromEntries(inProject)), name);
  symlinkSync("hooks", join(cwd, ".husky"));
  const asked: unknown[] = [];
  const app = new Orchestrator({
    providers: [fakeModel([{ calls: [{ name: "terminal_run", input: { command: "sh try.sh" } }] }, "Done."])],
    tools: terminalTools({ env: { HOME } }),
    sandbox: sandbox({ dir: folder() }),
    policy: [
      { effect: "command", decision: "allow" },
      { effect: "read", match: "hr/**", except: "hr/README", decision: "deny" },
    ],
    approve: ({ actions }) => void asked.push(actions[0]?.target) ?? { decision: "deny" },
  });
  onTestFinished(() => app.close());
  const output = String((await app.conversation({ cwd }).send("Go.").result).activities[0]?.output);
  expect([/^own$/m.test(output), asked, other.paths]).toEqual([true, [new URL(other.url).host], []]);

  const profile = profileOf();
  const [, scratch, proxyPort] = /^(\/\S+) http:.*:(\d+)$/m.exec(output) ?? [];
  const expected = {
    ...{ [`${cwd}/new`]: "rw", [`${cwd}/.git/index`]: "rw", [`${cwd}/hr/README`]: "rw", [`${scratch}/a`]: "rw" },
    ...{ [`${cwd}/.mcp.json`]: "r", [`${cwd}/.git/hooks/a`]: "r", [`${cwd}/hooks/a`]: "r", [`${HOME}/notes.txt`]: "r" },
    ...{ [`${cwd}/.env`]: "", [`${cwd}/hr/pay`]: "", [`${HOME}/.ssh/id`]: "", [`${HOME}/Library/Keychains/a`]: "" },
    ...{ "/tmp/another": "", "/usr/bin/git": "r" },
  };
  expect(Object.fromEntries(Object.keys(expected).map((path) => [path, accessAt(profile, path)]))).toEqual(expected);
  const movable = [".git", ".github", ".husky", "hr", "src"].filter((path) =>
    allows(profile, "file-write-unlink", join(cwd, path)),
  );
  expect(movable).toEqual(["src"]);
  expect(profile).toMatch(/^\(version 1\)\n\(deny default /);
  expect(profile).not.toContain("(allow network*)");
  expect(portsIn(profile)).toEqual([proxyPort, ...Array(4).fill(expect.stringMatching(/^\d+$/))]);
});

const overAcp = (options) => acp({ ...options, id: "acp" });
const agents = { codex, "claude-code": claudeCode, pi, omp, opencode, "opencode-acp": overAcp, gemini: overAcp };
const { TURNWISE_MATRIX } = process.env;
const names = (TURNWISE_MATRIX === "full" ? Object.keys(agents) : ["codex"]) as AgentName[];

test.each(names)("%s reaches its model through the proxy, and the host's tools", async (name) => {
  const profileOf = keepProfile();
  // The server refuses a placeholder, as it would get from an agent that went around the proxy.
  const script = [{ calls: [{ tool: "look_up", input: {} }] }, "Done."];
  const server = await scriptedServer(script, { apiKey: "dummy-key-for-tests-0123" });
  const agent = await realAgent(name, server);
  const provider = agents[name](agent.options);
  const tool = defineTool({ name: "look_up", description: "Looks up", input: { type: "object" }, execute: () => "Hi" });
  const dir = folder();
  const app = new Orchestrator({ providers: [provider], tools: [tool], sandbox: sandbox({ dir }) });
  onTestFinished(async () => {
    await app.close();
    await Promise.all([server.close(), agent.close()]);
  });
  const result = await app.conversation({ cwd: agent.cwd, model: `${provider.id}/${agent.model}` }).send("Go.").result;
  expect([result.error, result.text, result.activities.map(({ output }) => output)]).toEqual([
    undefined,
    "Done.",
    ["Hi"],
  ]);

  const profile = profileOf();
  const state = new RegExp(`${dir}/\\w+/\\w+[^"]*`).exec(profile)?.[0] ?? "";
  expect([join(state, "session"), join(dir, "other")].map((path) => accessAt(profile, path))).toEqual(["rw", ""]);
  expect(portsIn(profile)).not.toContain(new URL(server.url).port);
});
