import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "..");
const lockfiles = execFileSync("git", ["ls-files", "*package-lock.json"], { cwd: root, encoding: "utf8" })
  .trim()
  .split("\n");

// npm writes such an entry for an optional package that its registry lacks, and fails with "Invalid Version" on a
// registry that has the package. Delete the entry.
test.each(lockfiles)("%s has no package without a version", (file) => {
  const { packages } = JSON.parse(readFileSync(join(root, file), "utf8"));
  const installed = Object.keys(packages).filter((path) => path.includes("node_modules/") && !packages[path].link);
  expect(installed.length).toBeGreaterThan(0);
  expect(installed.filter((path) => !packages[path].version)).toEqual([]);
});
