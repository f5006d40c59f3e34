// Every static check. All of them run, so that one pass shows all that is wrong.
import { spawnSync } from "node:child_process";
import { root } from "./workspaces.mjs";

const checks = [
  "biome ci --error-on-warnings .",
  "tsc -p .",
  "tsc -p packages/cli/web",
  "biome lint --config-path=biome.cycles.jsonc --only=suspicious/noImportCycles",
  "node scripts/check-imports.mjs",
  "node scripts/event-schemas.mjs",
  "node scripts/root-package.mjs --check",
  "node scripts/api-report.mjs",
  "node scripts/llms-txt.mjs",
  "knip --no-progress",
];

const failed = checks.filter((check) => {
  console.log(`> ${check}`);
  return spawnSync(check, { cwd: root, shell: true, stdio: "inherit" }).status !== 0;
});
for (const check of failed) console.error(`Failed: ${check}`);
process.exitCode = failed.length > 0 ? 1 : 0;
