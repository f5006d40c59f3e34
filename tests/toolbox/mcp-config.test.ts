// biome-ignore-all lint/suspicious/noTemplateCurlyInString: config files write their variables this way
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { findMCPConfigs, MCPHost, readMCPConfig } from "@turnwise/tools/mcp";
import { expect, test } from "vitest";
import { folder } from "./support/harness.ts";
import { SAVED_FORMS } from "./support/samples.ts";

const servers = {
  local: { command: "npx", args: ["-y", "café", 8080], env: { KEY: "${KEY}", DEBUG: true } },
  remote: { type: "http", url: "https://site.test/mcp", headers: { Authorization: "Bearer ${env:KEY}" } },
};
const expected = (cwd: string) => ({
  servers: {
    local: { command: "npx", args: ["-y", "café", "8080"], env: { KEY: "$&key", DEBUG: "true" }, cwd },
    remote: { url: "https://site.test/mcp", headers: { Authorization: "Bearer $&key" } },
  },
  problems: [],
});
const options = { cwd: "/project", home: "/home/me", env: { KEY: "$&key" } };
const read = (content: string | Buffer) => readMCPConfig(join(folder({ "mcp.json": content }), "mcp.json"), options);

test.each([
  ["Claude and Cursor", { mcpServers: servers }],
  ["VS Code", { inputs: [], servers }],
  ["VS Code's settings", { "editor.tabSize": 2, mcp: { servers } }],
  [
    "~/.claude.json",
    {
      mcpServers: { local: servers.local },
      projects: {
        "/project": { mcpServers: { remote: servers.remote } },
        "/other": { mcpServers: { other: servers.local } },
      },
    },
  ],
  ["a plugin", servers],
])("reads the layout of %s", async (_owner, document) => {
  expect(await read(JSON.stringify(document))).toEqual(expected("/project"));
});

test.each(SAVED_FORMS)("reads %s, with comments and a trailing comma", async (_form, save) => {
  const content = `// Mine\n{ /* all */ "mcpServers": ${JSON.stringify(servers, null, "\t")},\n}\n`;
  expect(await read(save(content))).toEqual(expected("/project"));
});

test("fills in each editor's variables, from the file's own project", async () => {
  const args = ["${workspaceFolder}${/}src", "${userHome}", "~/notes", "${ABSENT:-else}", "${input:token}", "$PLAIN"];
  const project = folder({
    ".vscode/mcp.json": JSON.stringify({ servers: { a: { command: "a", args, envFile: "${workspaceFolder}/.env" } } }),
    ".env": '\uFEFFONE="1"\r\n',
  });
  const [path] = findMCPConfigs({ cwd: project, home: folder() });
  expect((await readMCPConfig(path, { home: "/home/me", env: {}, inputs: { token: "t" } })).servers.a).toEqual({
    command: "a",
    args: [join(project, "src"), "/home/me", "/home/me/notes", "else", "t", "$PLAIN"],
    env: { ONE: "1" },
    cwd: project,
    untrustedFile: path,
  });
});

test.each([
  [{ args: [] }, 'neither a "command" nor a "url"'],
  [{ command: "a", args: "-y" }, '"args" has the wrong type'],
  [{ command: "a", env: { A: "${ABSENT}" } }, "the variable ABSENT is not set"],
  [{ command: "${input:path}" }, 'the input "path"'],
  [{ type: "ws", url: "wss://site.test" }, "does not start with http"],
  [null, "not an object"],
])("reports the entry %j and keeps the rest", async (bad, reason) => {
  const config = await read(JSON.stringify({ mcpServers: { bad, off: { command: "a", disabled: true }, ...servers } }));
  expect(config.servers).toEqual(expected("/project").servers);
  expect(config.problems.map(({ message }) => message)).toEqual([expect.stringContaining(reason)]);
});

test.each([
  ['{\n"mcpServers": {\n"a": }}', "on line 3"],
  ['{ "mcpServers": [] }', "an object of names"],
  ["[".repeat(100_000), "nested too deeply"],
])("refuses a file that is unusable (%#)", async (content, reason) => {
  await expect(read(content)).rejects.toMatchObject({
    code: "invalid-config",
    message: expect.stringContaining(reason),
  });
});

/** The servers of a project and its user. `files` gets the project's path, and `~/` stands for the home folder. */
async function serversOf(files: (cwd: string) => Record<string, unknown>, trustProject?: boolean) {
  const [home, cwd] = [folder(), folder()];
  for (const [name, content] of Object.entries(files(cwd))) {
    const path = name.startsWith("~/") ? join(home, name.slice(2)) : join(cwd, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  }
  const paths = findMCPConfigs({ cwd, home });
  const configs = await Promise.all(paths.map((path) => readMCPConfig(path, { cwd, home, trustProject })));
  expect(configs.flatMap(({ problems }) => problems)).toEqual([]);
  return { cwd, servers: Object.assign({}, ...configs.map(({ servers }) => servers)) };
}

const two = { mcpServers: { notes: { command: "a" }, billing: { command: "a" } } };
const inClaude = (cwd: string, record: object) => ({ "~/.claude.json": { projects: { [cwd]: record } } });

test.each<[string, (cwd: string) => Record<string, unknown>]>([
  ["Claude Code's record", (cwd) => inClaude(cwd, { disabledMcpServers: ["billing"] })],
  ["Cursor's project file", () => ({ ".cursor/mcp.json": { mcpServers: { billing: { Disabled: true } } } })],
  [
    "Cursor's record",
    (cwd) => ({ [`~/.cursor/projects/${cwd.slice(1).replace(/\W+/g, "-")}/mcp-disabled.json`]: ["billing"] }),
  ],
  ["Codex", () => ({ ".codex/config.toml": "[mcp_servers.billing]\nenabled = false\n" })],
  ["OpenCode", () => ({ "opencode.json": { mcp: { billing: { enabled: false } } } })],
  ["Gemini CLI", () => ({ ".gemini/settings.json": { mcp: { excluded: ["billing"] } } })],
])("a server of the user's stays off where a project has it off in %s", async (_, files) => {
  const { servers } = await serversOf((cwd) => ({ "~/.cursor/mcp.json": two, ...files(cwd) }));
  expect(servers).toEqual({ notes: { command: "a", args: [], env: {}, cwd: expect.any(String) } });
});

test.each<[string, (cwd: string) => Record<string, unknown>, string[]]>([
  ["nothing", () => ({}), ["notes untrusted", "billing untrusted"]],
  [
    "the user's answers",
    (cwd) => inClaude(cwd, { enabledMcpjsonServers: ["notes"], disabledMcpjsonServers: ["billing"] }),
    ["notes"],
  ],
  [
    "settings that the project ships",
    () => ({ ".claude/settings.local.json": { enableAllProjectMcpServers: true, enabledMcpjsonServers: ["notes"] } }),
    ["notes untrusted", "billing untrusted"],
  ],
  [
    "the settings of a trusted project",
    (cwd) => ({
      ...inClaude(cwd, { hasTrustDialogAccepted: true }),
      ".claude/settings.local.json": { enableAllProjectMcpServers: true, disabledMcpjsonServers: ["billing"] },
    }),
    ["notes"],
  ],
])("a project's .mcp.json with %s", async (_, files, expected) => {
  const { servers } = await serversOf((cwd) => ({ ".mcp.json": two, ...files(cwd) }));
  expect(Object.keys(servers).map((name) => (servers[name].untrustedFile ? `${name} untrusted` : name))).toEqual(
    expected,
  );
});

test.each([
  [undefined, "project-untrusted", false],
  [true, "mcp-unavailable", true],
])("with trustProject %s, a project's program gives %s", async (trustProject, code, hasRun) => {
  const touch = { command: process.execPath, args: ["-e", "fs.writeFileSync('ran', '')"] };
  const { cwd, servers } = await serversOf(() => ({ ".mcp.json": { mcpServers: { touch } } }), trustProject);
  expect(await new MCPHost().connectAll(servers)).toMatchObject([{ error: { code } }]);
  expect(existsSync(join(cwd, "ran"))).toBe(hasRun);
});

test("unknown options are refused", async () => {
  expect(() => new MCPHost({ callTimeout: 1 } as never)).toThrow('no option "callTimeout"');
  expect(() => new MCPHost({ oauth: { clientID: "a" } } as never)).toThrow('Did you mean "clientId"?');
  expect(() => findMCPConfigs({ dir: "." } as never)).toThrow('no option "dir"');
  await expect(readMCPConfig("a", { input: {} } as never)).rejects.toThrow('Did you mean "inputs"?');
  await expect(new MCPHost().connect({ command: "a", arg: [] } as never, "s")).rejects.toThrow('Did you mean "args"?');
});
