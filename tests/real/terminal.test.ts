import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { terminalTools } from "@turnwise/tools/terminal";
import { describe, expect, test } from "vitest";
import { call, folder, serve } from "../toolbox/support/harness.ts";
import { searchCases } from "../toolbox/support/search-cases.ts";

const bin = (name: string) => join(import.meta.dirname, "../../.toolchain", name, "bin");
const PATH = [...["ripgrep", "powershell", "bubblewrap", "socat"].map(bin), process.env.PATH].join(delimiter);

describe("ripgrep", () => searchCases(join(bin("ripgrep"), "rg")));

describe("PowerShell", () => {
  const run = (command: string, options = {}) => {
    const env = { PATH, HOME: folder(), DOTNET_ROOT: join(bin("powershell"), "../lib/dotnet") };
    return call(
      terminalTools({ env }),
      "terminal_powershell",
      { command },
      { cwd: folder({ "a.txt": "" }), ...options },
    );
  };

  test.each([
    ["keeps quotes and accents", `$a = 'é "日" ''x'''\n"$a $((Get-ChildItem).Name)" # note`, 0, `é "日" 'x' a.txt`],
    ["prints objects", "[pscustomobject]@{ Port = 'Leith' }", 0, "Leith"],
    ["prints objects before a failure", "[pscustomobject]@{ Port = 'Leith' }; sh -c 'exit 2'", 2, "Leith"],
    ["reports an error as text", "Get-Item absent", 1, "Cannot find path"],
    ["passes on a program's exit code", "sh -c 'exit 4'", 4, "[Exit code 4.]"],
    ["does not wait for input", "Read-Host", 1, "NonInteractive"],
    ["reports a syntax error", "1 +* 2", 1, "ParserError"],
  ])("%s", async (_behaviour, command, exitCode, expected) => {
    expect(await run(command)).toMatchObject({ exitCode, output: expect.stringContaining(expected) });
  });

  test("deny rules apply to it, and an allow written for bash does not", async () => {
    const policy = [
      { effect: "command", match: "echo *", decision: "allow" },
      { effect: "command", match: "Remove-Item *", decision: "deny" },
    ];
    expect((await run("Remove-Item a.txt", { policy })).status).toBe("denied");
    expect((await run("echo hi", { policy })).asked).toBeDefined();
  });
});

test("the sandbox keeps a command to its root, from .env and off the network", async () => {
  const [root, elsewhere] = [
    folder({ ".env": "hunter2", "app/.env.staging": "hunter2", ".env.example": "sample" }),
    folder(),
  ];
  const server = await serve((_request, response) => response.end());
  const command = [
    `echo "it's in" > made.txt; cat made.txt .env.example`,
    'echo scratch > "$TMPDIR/t" && cat "$TMPDIR/t"',
    `touch ${elsewhere}/out.txt; cat .env app/.env.staging`,
    `node -e 'fetch("${server.url}").catch(() => console.log("offline"))'`,
    "exit 5",
  ].join("\n");
  const tools = terminalTools({ root, sandbox: true, env: { PATH, HOME: folder() } });
  const { output, exitCode } = await call(tools, "terminal_run", { command });
  for (const part of ["it's in", "sample", "scratch", "offline"]) expect(output).toContain(part);
  expect(output).not.toContain("hunter2");
  expect([exitCode, readdirSync(elsewhere), server.paths]).toEqual([5, [], []]);
  expect(readdirSync(root).sort()).toEqual([".env", ".env.example", "app", "made.txt"]);
});

test("the sandbox hides what the file tools hide, and the home folder's sign-ins", async () => {
  const hidden = (...paths) => Object.fromEntries(paths.map((path) => [path, "hunter2"]));
  const shown = { "tests/tls.key": "fixture", "node_modules/a/ca.pem": "public", "credentials/a.ts": "source" };
  const root = folder({ ...hidden("app/[id]/.env", "tls/Server.PEM", "prod.tfstate", ".aws/config"), ...shown });
  const HOME = folder(hidden(".ssh/id", ".pgpass", ".pi/agent/auth.json", ".config/gh/hosts.yml"));
  const tools = terminalTools({ root, sandbox: { allowRead: ["tests/tls.key"] }, env: { PATH, HOME } });
  const command = "git status -s >/dev/null && echo works; find . ~ -name .git -prune -o ! -type d -exec cat {} +";
  execFileSync("git", ["init", "-q"], { cwd: root });
  const result = await call(tools, "terminal_run", { command });
  for (const part of ["works", ...Object.values(shown)]) expect(result.output).toContain(part);
  expect(result.output).not.toContain("hunter2");
});
