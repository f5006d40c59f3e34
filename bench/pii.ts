// False alarms of the PII rules on real code and prose: the sources and manuals of the installed packages.
// Every match is printed with --list. Email addresses there are mostly real ones, so they are counted apart.
import { globSync, readFileSync, statSync } from "node:fs";
import { PII } from "../packages/core/src/governance/pii.ts";

const corpora = {
  code: [
    "zod/src/v4/core/**/*.ts",
    "openai/src/**/*.ts",
    "@types/node/**/*.d.ts",
    "react-dom/cjs/*.development.js",
    "vitest/dist/**/*.js",
  ],
  prose: ["*/README.md", "@*/*/README.md"],
};

for (const [corpus, patterns] of Object.entries(corpora)) {
  const paths = globSync(patterns.map((pattern) => `${import.meta.dirname}/../node_modules/${pattern}`)).filter(
    (path) => statSync(path).isFile(),
  );
  const text = paths.map((path) => readFileSync(path, "utf8")).join("\n");
  const started = performance.now();
  const found = Object.entries(PII).map(([kind, { pattern, extent }]) => {
    const matches = [...text.matchAll(pattern)].map(([match]) => match.slice(0, extent?.(match))).filter(Boolean);
    if (process.argv.includes("--list"))
      console.log(kind, [...new Set(matches)].map((match) => match.slice(0, 50)).join(" | "));
    return `${kind} ${matches.length}`;
  });
  const megabytes = text.length / 1e6;
  console.log(
    `${corpus}: ${paths.length} files, ${megabytes.toFixed(1)} MB, ${((performance.now() - started) / megabytes).toFixed(0)} ms per MB. Matches: ${found.join(", ")}`,
  );
}
