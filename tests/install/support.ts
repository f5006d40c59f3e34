import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll } from "vitest";

export const root = join(import.meta.dirname, "../..");
export const run = (command: string, args: string[], options = {}) =>
  promisify(execFile)(command, args, { maxBuffer: 2 ** 26, ...options });

/** An empty project outside the checkout. */
export function emptyProject() {
  const cwd = mkdtempSync(join(tmpdir(), "turnwise-install-"));
  afterAll(() => rmSync(cwd, { recursive: true, force: true }), 120_000);
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ name: "host", private: true, type: "module" }));
  // npm passes its own settings down, the checkout's location among them.
  const forNpm = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(config_(local_)?prefix|package|lifecycle)/.test(name)),
  );
  return {
    cwd,
    write: (name: string, text: string) => writeFileSync(join(cwd, name), text),
    install: (...specifiers: string[]) =>
      run("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", ...specifiers], { cwd, env: forNpm }),
    run: (command: string, ...args: string[]) =>
      run(command, args, { cwd, env: { HOME: cwd, PATH: `${dirname(process.execPath)}:/usr/bin:/bin` } }),
  };
}

/** The main job: a gated zod tool on a model over HTTP, stored in SQLite. It prints "Refunded 5". */
export function mainJob(load: (names: string, from: string) => string, scope = "@turnwise") {
  return `
${load("Orchestrator", `${scope}/core`)}
${load("sqliteStore", `${scope}/core/sqlite`)}
${load("openaiCompatible", `${scope}/providers/openai`)}
${load("defineTool", `${scope}/tools`)}
${load("z", "zod")}
const refund = defineTool({ name: "refund", description: "Refund", input: z.object({ amount: z.number() }), needsApproval: true, execute: ({ amount }) => "Refunded " + amount });
const app = new Orchestrator({
  providers: [openaiCompatible({ id: "local", baseURL: process.argv[2] ?? "" })],
  tools: [refund],
  store: sqliteStore("chats.db"),
  policy: [{ effect: "command", match: "rm *", decision: "deny" }],
  approve: () => ({ decision: "allow" }),
});
app.chat("Refund it", { model: "local/m1" }).then(console.log).finally(() => app.close());
`;
}

export const asImport = (names: string, from: string) => `import { ${names} } from "${from}";`;
export const asRequire = (names: string, from: string) => `const { ${names} } = require("${from}");`;
export const script = ({ results, tools }) =>
  results[0]?.text ?? (tools.includes("refund") ? { calls: [{ name: "refund", input: { amount: 5 } }] } : "Hello");
