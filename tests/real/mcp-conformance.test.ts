import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const suite = join(import.meta.dirname, "../../.toolchain/mcp/node_modules/.bin/conformance");
const client = "node --conditions=@turnwise/source support/mcp-conformance-client.ts";

/** The suite's other client scenario, auth/cross-app-access-complete-flow, is an extension that the host lacks. */
const SCENARIOS = ["initialize", "tools_call", "elicitation-sep1034-client-defaults"];
const SUITES = { auth: 14, backcompat: 2, draft: 3 };

async function run(...args: string[]) {
  const options = { cwd: import.meta.dirname, env: { PATH: process.env.PATH, NO_COLOR: "1" } };
  const command = ["client", "--command", client, "--timeout", "150000", ...args];
  const { stdout, stderr } = await promisify(execFile)(suite, command, options).catch((error) => error);
  return `${stdout}${stderr}`;
}

test.each([...SCENARIOS, "auth/client-credentials-jwt", "auth/client-credentials-basic"])(
  "%s passes",
  async (scenario) => {
    expect(await run("--scenario", scenario)).toContain("OVERALL: PASSED");
  },
);

// The suite times the reconnection to within 200 ms, which a busy machine can miss.
test("sse-retry passes", { retry: 4 }, async () => {
  expect(await run("--scenario", "sse-retry")).toContain("OVERALL: PASSED");
});

test.each(Object.entries(SUITES))("the %s suite passes its %i scenarios", async (name, count) => {
  const report = await run("--suite", name);
  expect(report).toMatch(/Total: \d+ passed, 0 failed, 0 warnings/);
  expect(report.match(/^✓ /gm)).toHaveLength(count);
});
