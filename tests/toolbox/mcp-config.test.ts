// biome-ignore-all lint/suspicious/noTemplateCurlyInString: config files write their variables this way
import { join } from "node:path";
import { findMCPConfigs, readMCPConfig } from "@turnwise/tools/mcp";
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
