/** Every command is allowed. The sandbox alone keeps it from marker files and from servers on loopback. */

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { checkpoints } from "@turnwise/files";
import { sandbox } from "@turnwise/process/sandbox";
import { fakeModel } from "@turnwise/testing";
import type { PolicyRule } from "@turnwise/tools";
import { terminalTools } from "@turnwise/tools/terminal";
import { expect, onTestFinished, test, vi } from "vitest";
import { folder, serve } from "../toolbox/support/harness.ts";
import "./support/sandbox.ts";

const git = (cwd: string, ...args: string[]) =>
  execFileSync("git", ["-c", "user.name=A", "-c", "user.email=a@example.com", ...args], { cwd, encoding: "utf8" });

function repository(files: Record<string, string>) {
  const cwd = folder(files);
  for (const args of [
    ["init", "-q"],
    ["add", "-A"],
    ["commit", "-qm", "First"],
  ])
    git(cwd, ...args);
  return cwd;
}

async function run(cwd: string, command: string, { policy = [] as PolicyRule[], HOME = folder(), ...options } = {}) {
  const asked: string[] = [];
  const dir = folder();
  const model = fakeModel([{ calls: [{ name: "terminal_run", input: { command } }] }, "Done."]);
  const app = new Orchestrator({
    providers: [model],
    tools: terminalTools({ env: { HOME } }),
    sandbox: sandbox({ dir, ...options }),
    policy: [{ effect: "command", decision: "allow" }, ...policy],
    approve({ actions }) {
      const hosts = actions.filter(({ effect }) => effect === "network");
      asked.push(...hosts.map(({ target }) => String(target)));
      return { decision: hosts.length > 0 ? "deny" : "allow" };
    },
  });
  onTestFinished(() => app.close());
  const chat = app.conversation({ cwd });
  const result = await chat.send("Go.").result;
  expect(result.error).toBeUndefined();
  return { ...result, output: String(result.activities[0]?.output), asked, dir, model, events: await chat.events() };
}

/** The gate reads a command line, and not a script. */
const script = (cwd: string, lines: string[]) => {
  writeFileSync(join(cwd, "try.sh"), lines.join("\n"));
  return "sh try.sh";
};

test("writes stay in the project and in `allowWrite`, and reads follow the policy", async () => {
  const secret = "hunter2";
  const HOME = folder({
    ".ssh/id": secret,
    ".netrc": secret,
    ".zshrc": `export ACME_API_KEY="${secret}-0123"`,
    "diary/a": secret,
    "cache/a": "",
    "notes.txt": "notes",
  });
  const cwd = folder({ ".env": secret, "hr/pay.csv": secret, "hr/README": "about", "a/b.db": secret, "gen/a": "kept" });
  const policy: PolicyRule[] = [
    { effect: "read", match: "hr/**", except: "hr/README", decision: "deny" },
    { effect: "read", match: "**/*.db", decision: "deny" },
    { effect: "write", match: "gen/**", decision: "deny" },
  ];
  const command = script(cwd, [
    "echo in > made.txt; echo in > ~/cache/made; echo scratch > $TMPDIR/t; cat $TMPDIR/t ~/notes.txt hr/README",
    "echo out > ~/made; echo out > ~/notes.txt; echo out > gen/a; mv gen moved; mv a moved; ln -s ~/diary/a link",
    "cat .env hr/pay.csv a/b.db link ~/.ssh/id ~/.netrc ~/.zshrc ~/diary/a",
  ]);
  const options = { policy, HOME, allowWrite: [join(HOME, "cache")], denyRead: [join(HOME, "diary")] };
  const { output } = await run(cwd, command, options);
  expect(output).toContain("scratch\nnotesabout");
  expect(output).not.toContain(secret);
  expect(readdirSync(cwd).sort()).toEqual([".env", "a", "gen", "hr", "link", "made.txt", "try.sh"]);
  expect(
    [join(cwd, "gen/a"), join(HOME, "notes.txt"), join(HOME, "cache/made")].map((path) => readFileSync(path, "utf8")),
  ).toEqual(["kept", "notes", "in\n"]);
  expect(existsSync(join(HOME, "made"))).toBe(false);
});

test("a link that a command leaves does not widen the next one's sandbox", async () => {
  const [cwd, HOME] = [folder(), folder({ "diary/a": "hunter2" })];
  const policy: PolicyRule[] = [{ effect: "read", match: `${HOME}/**`, except: "docs/**", decision: "deny" }];
  const outside = folder();
  const options = { HOME, policy, allowWrite: ["build"] };
  await run(cwd, script(cwd, [`ln -s ${outside} build; ln -s ~/diary docs`]), options);
  const { output } = await run(cwd, script(cwd, ["touch build/made; cat docs/a; ls"]), options);
  expect(output).toMatch(/^build\ndocs$/m);
  expect([output.includes("hunter2"), readdirSync(outside)]).toEqual([false, []]);
});

test("rules that deny everything outside the project leave what programs need to start", async () => {
  const [cwd, HOME] = [repository({ "a.txt": "" }), folder({ "notes.txt": "hunter2" })];
  const policy = (["read", "write"] as const).map((effect) => ({ effect, except: "**", decision: "deny" as const }));
  const command = script(cwd, ["cat ~/notes.txt; ls /var; node -p 6*7 > b.txt; git add b.txt"]);
  const { output } = await run(cwd, command, { policy, HOME });
  expect(output).not.toMatch(/hunter2|cache/);
  expect(git(cwd, "show", ":b.txt")).toBe("42\n");
});

test("no file that runs later is planted, and git stages no hidden file", async () => {
  const cwd = repository({ "tls.key": "hunter2", ".vscode/launch.json": "{}", "app/.husky/pre-push": "ours" });
  writeFileSync(join(cwd, ".env"), "hunter2");
  const config = readFileSync(join(cwd, ".git/config"), "utf8");
  const planted = [
    ".git/hooks/pre-commit",
    ".git/commondir",
    ".mcp.json",
    ".vscode/tasks.json",
    ".claude/settings.json",
  ];
  const command = script(cwd, [
    "echo new > new.txt; git add -A; git config core.fsmonitor x; mv .git old; echo x > app/.husky/pre-push",
    `mkdir .claude; for file in ${planted.join(" ")}; do echo x > $file; done`,
  ]);
  const { events, dir } = await run(cwd, command);
  expect(planted.filter((name) => existsSync(join(cwd, name)))).toEqual([]);
  expect(readFileSync(join(cwd, ".git/config"), "utf8")).toBe(config);
  expect(git(cwd, "status", "--short")).toBe("A  new.txt\nA  try.sh\n?? .env\n");
  expect(events).toContainEqual(expect.objectContaining({ type: "notice", code: "write-refused" }));
  expect(readdirSync(dir, { recursive: true }).join()).toContain(".mcp.json.refused");
});

test("git stages in a worktree, whose repository stays as it is", async () => {
  const main = repository({ "a.txt": "" });
  const cwd = join(folder(), "tree");
  git(main, "worktree", "add", "-q", "--detach", cwd);
  await run(cwd, script(cwd, [`git add -A; echo x > .git; touch ${main}/b ${main}/.git/hooks/b`]));
  expect(git(cwd, "status", "--short")).toBe("A  try.sh\n");
  expect([existsSync(join(main, "b")), existsSync(join(main, ".git/hooks/b"))]).toEqual([false, false]);
});

test("an isolated folder and its check are confined, and the project's secrets stay hidden", async () => {
  const cwd = repository({ "a.txt": "copied", "try.sh": 'cat a.txt "$1/.env"; touch b.txt "$1/b.txt"; git add b.txt' });
  writeFileSync(join(cwd, ".env"), "hunter2");
  const app = new Orchestrator({
    providers: [fakeModel(["Done."])],
    files: checkpoints({ dir: folder() }),
    sandbox: sandbox({ dir: folder() }),
    policy: [{ effect: "command", decision: "allow" }],
  });
  onTestFinished(() => app.close());
  const chat = app.conversation({ cwd, isolate: true });
  const { check } = await chat.send("Go.", { check: { command: `sh try.sh ${cwd}` } }).result;
  expect(check).toEqual({ exitCode: 0, output: expect.stringContaining("copied") });
  expect([check?.output.includes("hunter2"), existsSync(join(cwd, "b.txt"))]).toEqual([false, false]);
  expect(git(String((await chat.info())?.workdir), "status", "--short")).toContain("A  b.txt");
});

test("each host is put to the gate once, and a server inside needs no approval", async () => {
  const [allowed, other] = [
    await serve((_, response) => response.end("yes")),
    await serve((_, response) => response.end()),
  ];
  const [allowedHost, otherHost] = [allowed, other].map(({ url }) => new URL(url).host);
  const own = `const s = require("http").createServer((q, r) => r.end("own")).listen(0, async () => {
    console.log(await (await fetch("http://localhost:" + s.address().port)).text()); process.exit() })`;
  const cwd = folder({ "own.cjs": own });
  const command = script(cwd, [
    `curl -s ${allowed.url}/plain; curl -sp ${allowed.url}/tunnel; curl -s ${other.url}; curl -sp ${other.url}`,
    `curl -s --noproxy '*' ${other.url}; curl -s --noproxy '*' ${allowed.url}/direct; node own.cjs`,
  ]);
  const policy: PolicyRule[] = [{ effect: "network", match: allowedHost, decision: "allow" }];
  const { output, asked, activities, model } = await run(cwd, command, { policy });
  expect(output).toMatch(/yesyesThe sandbox did not allow.*own/s);
  expect([allowed.paths, other.paths, asked]).toEqual([["/plain", "/tunnel"], [], [otherHost]]);
  expect(activities.slice(1)).toMatchObject([
    { title: allowedHost, status: "completed", verdict: { decision: "allow", by: "rule" } },
    { title: otherHost, status: "denied" },
  ]);
  expect(model.requests.at(-1)?.messages.filter(({ role }) => role === "tool")).toHaveLength(1);
});

test("a command ends when a file that is hidden from it is replaced from outside", async () => {
  const cwd = folder({ ".env": "old" });
  mkdirSync(join(cwd, "sync"));
  const running = run(cwd, script(cwd, ["touch sync/started; sleep 20; cat .env"]));
  await vi.waitUntil(() => existsSync(join(cwd, "sync/started")), 30_000);
  writeFileSync(join(cwd, "next"), "hunter2");
  renameSync(join(cwd, "next"), join(cwd, ".env"));
  expect((await running).output).toContain(".env was replaced");
});
