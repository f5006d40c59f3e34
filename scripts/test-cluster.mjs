// Finds or installs Postgres and Temporal, then runs the tests, which start and stop them on loopback.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { findPrograms, TOOLCHAIN } from "../tests/cluster/support/programs.ts";

const root = join(import.meta.dirname, "..");

if (findPrograms().missing.length > 0 && spawnSync("micromamba", ["--version"]).status === 0) {
  console.error("Installing Postgres, pgvector and Temporal into .toolchain/cluster…");
  const packages = ["postgresql=18", "pgvector", "temporalio-cli"];
  spawnSync("micromamba", ["create", "-q", "-y", "-p", TOOLCHAIN, "-c", "conda-forge", ...packages], {
    stdio: "inherit",
  });
}
const { missing } = findPrograms();
if (missing.length > 0) {
  console.error(
    `The cluster tests need these on PATH: ${missing.join(", ")}.\n` +
      "Install them (for example `brew install postgresql@18 pgvector temporal`), " +
      "or install micromamba and run this again.",
  );
  process.exit(1);
}

const vitest = join(root, "node_modules", "vitest", "vitest.mjs");
const args = [vitest, "run", "--project", "cluster", "--maxWorkers=1", ...process.argv.slice(2)];
process.exit(spawnSync(process.execPath, args, { cwd: root, stdio: "inherit" }).status ?? 1);
