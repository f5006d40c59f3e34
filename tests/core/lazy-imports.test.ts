import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

/** The heavy packages that this code loads, in a process of its own. */
async function loadedBy(code: string) {
  const source = `
    import { registerHooks } from "node:module";
    const loaded = new Set();
    registerHooks({
      resolve(specifier, context, next) {
        loaded.add(/^(execa|@modelcontextprotocol)/.exec(specifier)?.[0]);
        return next(specifier, context);
      },
    });
    ${code};
    console.log(JSON.stringify([...loaded].filter(Boolean)));`;
  const args = ["--conditions=@turnwise/source", "--input-type=module", "-e", source];
  return JSON.parse((await promisify(execFile)(process.execPath, args, { cwd: import.meta.dirname })).stdout);
}

test("execa and the MCP SDK are loaded only once they are needed", async () => {
  const entries = ["core", "process", "providers", "providers/discover", "tools/terminal"];
  expect(await loadedBy(entries.map((entry) => `await import("@turnwise/${entry}")`).join(";"))).toEqual([]);
  const run = 'await (await import("@turnwise/process")).launch({ command: process.execPath, args: ["-v"], env: {} })';
  expect(await loadedBy(run)).toEqual(["execa"]);
});
