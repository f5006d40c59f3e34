/** What the adapter makes of the files in a project and in the agents' own folders. */
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { omp, pi } from "./index.ts";
import { ompProject, piProject } from "./project-files.ts";
import { filterOmpSearch, filterPiSearch } from "./searches.ts";
import { withOwnFolder } from "./user-files.ts";

let home: string;
let cwd: string;
beforeEach(() => {
  home = realpathSync(mkdtempSync(join(tmpdir(), "pi-files-")));
  cwd = join(home, "repo", "app");
  mkdirSync(cwd, { recursive: true });
});
afterEach(() => rmSync(home, { recursive: true }));

const options = () => ({ env: { HOME: home }, inheritEnv: false });

function put(folder: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

test.each([
  [".env", "DATABASE_URL=x", "nothing"],
  [".env", "A=1\r\nhttps_proxy=x", "skippable"],
  [".omp/mcp.json", "{}", "skippable"],
  [".omp/skills/a/SKILL.md", "", "nothing"],
  [".omp/commands/a/index.ts", "", "unskippable"],
  [".omp/config.yml", "", "unskippable"],
  ["../.omp/plugins/installed_plugins.json", "", "unskippable"],
  ["../../.omp/agent/config.yml", "", "nothing"],
  [".claude/settings.json", '\uFEFF{\r\n"permissions": {}, "hooks": {}}', "nothing"],
  [".claude/settings.json", '{"shellPath": "./x"}', "unskippable"],
  [".claude/hooks/format.sh", "", "nothing"],
  [".claude/hooks/pre/bash.ts", "", "unskippable"],
  [".claude/settings.json", '{"model": "opus", "enabledPlugins": {}, "statusLine": {"command": "a"}}', "nothing"],
  [".claude/settings.json", '{"model": "opus", "shellPath": "./a"}', "unskippable"],
  ["opencode.jsonc", '// A comment\n{"permission": {},}', "nothing"],
  ["opencode.json", '{"permission": ', "unskippable"],
  ["opencode.jsonc", '// A comment\n{"extensions": ["./x"]}', "unskippable"],
])("for Oh My Pi, %s with %j is %s", (name, text, expected) => {
  put(cwd, { [name]: text });
  const kinds = Object.entries(ompProject(cwd, { HOME: home })).filter(([, files]) => files.length > 0);
  expect(kinds.map(([kind]) => kind).join() || "nothing").toBe(expected);
});

test("Pi's nearest saved decision says whether a folder is trusted, and otherwise its default", () => {
  const isTrusted = () => piProject(cwd, { HOME: home }, []).trustedInAgent;
  expect(isTrusted()).toBe(false);
  put(home, { ".pi/agent/settings.json": '\uFEFF{"defaultProjectTrust": "always"}' });
  expect(isTrusted()).toBe(true);
  put(home, { ".pi/agent/trust.json": JSON.stringify({ [home]: true, [dirname(cwd)]: false, [cwd]: null }) });
  expect(isTrusted()).toBe(false);
});

test.each([
  ["settings.json", ["pi"]],
  ["config.yml", ["omp"]],
  ["notes.txt", ["pi", "omp"]],
])("PI_CODING_AGENT_DIR with %s in it goes to %j", (name, expected) => {
  put(cwd, { [name]: "{}" });
  const given = { env: { PI_CODING_AGENT_DIR: cwd }, inheritEnv: false };
  expect((["pi", "omp"] as const).filter((id) => withOwnFolder(id, given).env?.PI_CODING_AGENT_DIR)).toEqual(expected);
});

test("the keys in an agent's files are secrets, also once they change", () => {
  const provider = pi(options());
  const model = {
    apiKey: "MY_VENDOR_KEY",
    maxTokensField: "max_tokens",
    headers: { Authorization: "Bearer abc-123-def" },
  };
  put(home, {
    ".pi/agent/models.json": JSON.stringify(model),
    ".omp/agent/models.yml": "a:\r\n  apiKey: key-in-yaml-1\r\n",
  });
  expect([provider.secrets?.(), omp(options()).secrets?.()]).toEqual([["abc-123-def"], ["key-in-yaml-1"]]);
  put(home, {
    ".pi/agent/models.json": "{}",
    ".pi/agent/auth.json": '{"a": {"type": "oauth", "refresh": "rt-0123456789"}}',
  });
  expect(provider.secrets?.()).toEqual(["rt-0123456789"]);
});

test("erasing keeps an image that another session holds, and names it with the history that was left", async () => {
  const [own, shared] = ["a".repeat(64), "b".repeat(64)];
  const folder = join(home, ".omp/agent");
  put(folder, {
    "sessions/w/1_gone.jsonl": `"blob:sha256:${shared}"`,
    "sessions/w/1_gone/Helper.jsonl": `"blob:sha256:${own}"`,
    "sessions/w/1_gone.jsonl.7.bak": "",
    "sessions/w/2_kept.jsonl": `"blob:sha256:${shared}"`,
    [`blobs/${own}`]: "",
    [`blobs/${own}.png`]: "",
    [`blobs/${shared}`]: "",
    "history.db": "\0gone\0",
  });
  const left = await omp(options()).erase?.({ sessionId: "gone", cwd });
  expect(left?.map((file) => relative(folder, file))).toEqual([join("blobs", shared), "history.db"]);
  expect([readdirSync(join(folder, "blobs")), readdirSync(join(folder, "sessions/w"))]).toEqual([
    [shared],
    ["2_kept.jsonl"],
  ]);
  expect(await pi(options()).erase?.({ sessionId: "gone", cwd })).toEqual([]);
});

const isOpen = async (file: string) => !file.endsWith(".key");

test("a line of Pi's search is left out if any file that it could belong to may not be read", async () => {
  put(cwd, { a: "", "a-1- b.key": "" });
  expect(await filterPiSearch("a:1: open\na-1- b.key:2: closed\n\n[Limit]", cwd, isOpen)).toBe("a:1: open\n\n[Limit]");
});

test("Oh My Pi's search keeps the readable files of its tree, unless its matches span lines", async () => {
  const text =
    "# a.key\n*1|closed\n\n# src/\n## b#1F2E\n*1:open\n...\n\n## deep/er/\n### c.key\n*1|closed\n### d\n 2|open";
  const search = { files: ["a.key", "src/b", "src/deep/er/c.key", "src/deep/er/d"], cwd, pattern: "o" };
  expect(await filterOmpSearch(text, search, isOpen)).toBe("# src/b\n*1:open\n...\n\n# src/deep/er/d\n 2|open");
  expect(await filterOmpSearch(text, { ...search, pattern: "o\\n" }, isOpen)).toMatch(/^A search across lines/);
});
