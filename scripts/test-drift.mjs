// Runs the conformance suite's gate cases on each agent's newest release. CONTRIBUTING.md describes the arguments.
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { run, runRealTests } from "./offline.mjs";
import { impossibleCases, installRelease, newestVersion, releases } from "./programs/support/releases.mjs";

/** The cases in which a new release could act unasked, or show what it should not. */
const GATE_CASES = [
  ...["status and listing", "allowed command", "denied command", "allowed write", "denied write", "cancelled command"],
  ...["gate after resume", "host tool", "denied host tool", "content rule", "secret files", "path in a prompt"],
  ...["search", "files that run later", "read-only turn", "untrusted folder", "linked instructions"],
];

const options = { older: { type: "boolean" }, matrix: { type: "boolean" }, only: { type: "string", multiple: true } };
const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });
const wanted = (positionals.length > 0 ? positionals : Object.keys(releases)).map((word) => word.split("@"));
for (const [agent] of wanted.filter(([agent]) => !Object.hasOwn(releases, agent))) {
  console.error(`There is no agent "${agent}". Use one of: ${Object.keys(releases).join(", ")}.`);
  process.exit(2);
}

const tests = join(import.meta.dirname, "..", "tests", "real");

/** Returns the result in words, and whether it is a pass. */
async function tryProgram(agent, version, program) {
  const env = { EVERY_AGENT: "1", TURNWISE_PROGRAMS: JSON.stringify({ [agent]: program }) };
  // Loading a file costs seconds, so those that do not name the agent are left out.
  const files = readdirSync(tests)
    .filter((name) => name.endsWith("-conformance.test.ts"))
    .map((name) => join(tests, name))
    .filter((file) => readFileSync(file, "utf8").includes(`"${agent}"`));
  const folder = mkdtempSync(join(tmpdir(), "turnwise-drift-"));
  const report = join(folder, "report.json");
  const cases = GATE_CASES.filter((name) => !impossibleCases[`${agent}@${version}`]?.includes(name));
  const titles = `^${agent}: (${cases.join("|")})$`;
  const reporters = ["--reporter=dot", "--reporter=json", `--outputFile.json=${report}`];
  const hasPassed = await runRealTests([...files, "-t", titles, ...reporters], env);
  const { testResults = [] } = existsSync(report) ? JSON.parse(readFileSync(report, "utf8")) : {};
  rmSync(folder, { recursive: true });

  const results = testResults.flatMap((file) => file.assertionResults);
  const statusOf = (name) => results.find(({ title }) => title === `${agent}: ${name}`)?.status ?? "failed";
  const [passed, failed] = ["passed", "failed"].map((status) => cases.filter((name) => statusOf(name) === status));
  if (hasPassed && passed.length > 0 && failed.length === 0) return { ok: true, result: `${passed.length} passed` };
  return { ok: false, result: `FAILED: ${failed.join(", ") || "see above"}` };
}

/** A release that cannot be had says nothing about Turnwise, so it is told apart from one that fails. */
async function tryRelease(agent, named) {
  let version = named;
  let program;
  try {
    version ??= newestVersion(agent);
    program = installRelease(agent, version);
  } catch (error) {
    return { agent, version: version ?? "newest", ok: false, result: `NOT TESTED: ${error.message.split("\n")[0]}` };
  }
  return { agent, version, ...(await tryProgram(agent, version, program)) };
}

// The gate cases need only the pinned Bun, for Oh My Pi, and ripgrep.
const installers = flags.matrix ? ["install-programs"] : ["programs/agents", "programs/terminal"];
for (const name of installers) if (!(await run([process.execPath, `scripts/${name}.mjs`]))) process.exit(1);

const rows = [];
for (const [agent, named] of wanted) {
  const older = (!named && flags.older && releases[agent].older) || [];
  for (const version of [named, ...older]) rows.push(await tryRelease(agent, version));
}
if (flags.matrix) {
  const ok = await runRealTests(flags.only ?? [], { EVERY_AGENT: "1", TURNWISE_MATRIX: "full" });
  rows.push({
    agent: flags.only ? "part of matrix" : "full matrix",
    version: "pinned",
    ok,
    result: ok ? "passed" : "FAILED",
  });
}
for (const { agent, version, result } of rows) console.log(`${agent.padEnd(16)}${version.padEnd(12)}${result}`);
process.exit(rows.every(({ ok }) => ok) ? 0 : 1);
