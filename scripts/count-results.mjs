// Sums Vitest's JSON reports. A file that failed without any failed test, as when it cannot load, counts as one failure.
import { existsSync, readFileSync } from "node:fs";

const total = { passed: 0, failed: 0, skipped: 0 };
for (const path of process.argv.slice(2)) {
  const files = existsSync(path)
    ? JSON.parse(readFileSync(path, "utf8")).testResults
    : [{ status: "failed", assertionResults: [] }];
  for (const { status, assertionResults } of files) {
    for (const test of assertionResults) total[test.status in total ? test.status : "skipped"]++;
    if (status === "failed" && !assertionResults.some((test) => test.status === "failed")) total.failed++;
  }
}
console.error(`${total.skipped} skipped, each with its reason in the test.`);
console.log(`${total.passed} passed, ${total.failed} failed`);
process.exitCode = total.failed > 0 ? 1 : 0;
