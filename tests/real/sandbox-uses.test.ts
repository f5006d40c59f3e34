/** The sandbox as people meet it: from the command, as an ordinary user, under an agent of their own, and cancelled. */

import { execFile, execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Orchestrator } from "@turnwise/core";
import { sandbox } from "@turnwise/process/sandbox";
import { acp } from "@turnwise/providers/acp";
import { claudeCode } from "@turnwise/providers/claude-code";
import { fakeModel } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { expect, onTestFinished, test } from "vitest";
import { serve as scripted, start, turnwise } from "../cli/support.ts";
import { folder, serve } from "../toolbox/support/harness.ts";
import { realAgent } from "./support/agents.ts";
import { bubblewrap } from "./support/sandbox.ts";

/** What starts a program as an ordinary user who owns `root`. */
function ordinaryUser(root: string) {
  if (process.getuid?.() !== 0) return [];
  const nobody = ["--reuid=65534", "--regid=65534", "--clear-groups"];
  // Where only root can read the checkout, the next best is root's files under another id, with none of its powers.
  const canRead = spawnSync("setpriv", [...nobody, "test", "-r", import.meta.filename]).status === 0;
  if (!canRead) return ["unshare", "--map-user=65534", "--map-group=65534"];
  execFileSync("chown", ["-R", "65534:65534", root]);
  return ["setpriv", ...nobody];
}

/** Runs the command as an ordinary user, also when the tests run as root. */
async function command(root: string, flags: string[]) {
  const call = { name: "terminal_run", input: { command: "sh try.sh" } };
  const server = await scripted([{ calls: [call] }, "Done."]);
  const [cwd, HOME] = [join(root, "project"), join(root, "home")];
  const env = { HOME, TURNWISE_HOME: join(HOME, "data"), PATH: `/usr/bin:/bin:${bubblewrap}` };
  const args = ["run", "--base-url", server.baseURL, "-m", "m1", "-y", ...flags, "Go."];
  const ended = await start([...ordinaryUser(root), ...turnwise, ...args], { cwd, env });
  expect(ended).toMatchObject({ code: 0, stdout: "Done.\n" });
  return JSON.stringify(server.requests.at(-1)?.messages.at(-1));
}

test("`[sandbox]` confines the command's run, with its own paths", async () => {
  const root = folder({ "home/diary/a": "hunter2", "home/cache/a": "", "project/a": "" });
  const files = {
    "turnwise.toml": '[sandbox]\nallow_write = ["~/cache"]\ndeny_read = ["~/diary"]\n',
    "project/try.sh": `cat ../home/diary/a; touch made ../home/made ../home/cache/made; echo user $(id -u)`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(root, name), text);
  const output = await command(root, ["--config", join(root, "turnwise.toml")]);
  expect([/user [1-9]/.test(output), output.includes("hunter2")]).toEqual([true, false]);
  const made = ["project", "home", "home/cache"].map((name) => existsSync(join(root, name, "made")));
  expect(made).toEqual([true, false, true]);
});

test("a command's inline shell runs inside the sandbox", async () => {
  const line = "echo $((6 * 7)); cat private.txt; touch made ../beside/made";
  const root = folder({
    "project/.claude/commands/try.md": `Saw !\`${line}\``,
    "project/private.txt": "hunter2",
    "beside/a": "",
  });
  const model = fakeModel(["Done."]);
  const app = new Orchestrator({
    providers: [model],
    sandbox: sandbox({ dir: folder(), denyRead: [join(root, "project/private.txt")] }),
    approve: () => ({ decision: "allow" }),
  });
  onTestFinished(() => app.close());
  await app
    .conversation({ cwd: join(root, "project") })
    .send("/try", { expand: true })
    .text();
  const told = JSON.stringify(model.requests[0]?.messages);
  expect([told.includes("42"), told.includes("hunter2")]).toEqual([true, false]);
  expect(["project", "beside"].map((name) => existsSync(join(root, name, "made")))).toEqual([true, false]);
});

test("`--sandbox --isolate` writes only the isolated folder, and sees none of the command's other data", async () => {
  const root = folder({ "home/data/other.txt": "hunter2", "project/a": "" });
  const script = `cat ${root}/home/data/other.txt; touch made ${root}/project/made; git add made; git status --short`;
  writeFileSync(join(root, "project/try.sh"), script);
  const git = "git init -q; git add -A; git -c user.name=A -c user.email=a@example.com commit -qm First";
  execFileSync("sh", ["-c", git], { cwd: join(root, "project") });
  const output = await command(root, ["--sandbox", "--isolate"]);
  expect(output).toContain("A  made");
  expect([output.includes("hunter2"), existsSync(join(root, "project/made"))]).toEqual([false, false]);
});

test("a cancel ends a confined agent's command and withdraws its open question, and the next turn works", async () => {
  const other = await serve((_, response) => response.end());
  const server = await scripted([{ calls: [{ shell: "sh try.sh" }] }, "Again."]);
  const agent = await realAgent("claude-code", server);
  const { cwd } = agent;
  // The lock is free once the script and all that it started have ended.
  writeFileSync(join(cwd, "try.sh"), `exec 9> lock; flock 9; curl -s ${other.url}; sleep 100`);
  const asked = Promise.withResolvers<void>();
  const app = new Orchestrator({
    providers: [claudeCode(agent.options)],
    sandbox: sandbox({ dir: folder() }),
    policy: [{ effect: "command", decision: "allow" }],
    approve: () => new Promise(() => asked.resolve()),
  });
  onTestFinished(() => app.close().then(agent.close));
  const chat = app.conversation({ cwd, model: `claude-code/${agent.model}` });
  const turn = chat.send("Go.");
  await asked.promise;
  await turn.cancel();
  const { status, activities } = await turn.result;
  expect([status, activities.at(-1)]).toMatchObject(["cancelled", { name: "network", status: "cancelled" }]);
  await promisify(execFile)("flock", ["--wait", "20", "lock", "true"], { cwd });
  expect([other.paths, await chat.send("And?").text()]).toEqual([[], "Again."]);
});

test("any ACP agent runs in a home of its own, with the settings and services that are declared", async () => {
  const [inFile, inVariable] = ["file-key-0123456789", "variable-key-0123456789"];
  const received: unknown[] = [];
  const service = await serve(({ headers }, response) => response.end(String(received.push(headers["x-key"]))));
  const HOME = folder({
    ".acme/settings.json": JSON.stringify({ theme: "dark", apiKey: inFile }),
    ".acme/history": "hunter2",
    ".ssh/id": "hunter2",
  });
  const outside = folder();
  const cwd = folder({
    "try.sh": `cat ~/.acme/settings.json ${HOME}/.acme/history ${HOME}/.ssh/id; env; touch ${HOME}/made
      curl -s ${service.url} -H "x-key: $ACME_KEY $(cut -d'"' -f8 ~/.acme/settings.json)"
      echo kept >> ~/notes; cat ~/notes; mv ~/.acme ~/old; ln -s ${outside} ~/.acme`,
  });
  const provider = acp({
    id: "acme",
    command: process.execPath,
    args: ["--input-type=module", "-e", readFileSync(join(import.meta.dirname, "../acp/plain-agent.mjs"), "utf8")],
    env: { HOME, ACME_KEY: inVariable, PATH: "/usr/bin:/bin" },
    inheritEnv: false,
    sandboxNeeds: { folders: { ".acme": ["settings.json"] }, services: { [service.url]: ["ACME_KEY", "apiKey"] } },
  });
  const greet = defineTool({ name: "greet", description: "Greet", input: { type: "object" }, execute: () => "Hello." });
  const app = new Orchestrator({
    providers: [provider],
    tools: [greet],
    sandbox: sandbox({ dir: folder() }),
    allowUnenforced: ["acme"],
  });
  onTestFinished(() => app.close());
  const chat = app.conversation({ cwd, model: "acme" });
  expect(await chat.send("tool").text()).toBe('"Hello."');
  await chat.send("script").result;
  // The log would mask a key, so the script's output is read from its file.
  const seen = readFileSync(join(cwd, "seen.txt"), "utf8");
  expect(["dark", "kept", "hunter2", inFile, inVariable].filter((text) => seen.includes(text))).toEqual([
    "dark",
    "kept",
  ]);
  expect(received).toEqual([`${inVariable} ${inFile}`]);

  // This starts it again, and its settings must not be copied through the link that it left.
  expect((await chat.send("pid", { readOnly: true }).result).error).toBeUndefined();
  expect([readdirSync(outside), readdirSync(HOME).sort()]).toEqual([[], [".acme", ".ssh"]]);
});
