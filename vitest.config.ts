import { defineConfig } from "vitest/config";

const conditions = ["@turnwise/source", "node"];

/** Suites that need installed programs or keys. Each is a folder under `tests/`. */
const outerSuites = ["real", "cluster", "install", "live"];

const unitTests = ["packages/**/*.test.{ts,tsx}", "tests/**/*.test.{ts,tsx}"];

/** The other unit tests expect a POSIX shell, signals or file modes. */
const windowsUnitTests = [
  "packages/{process,providers,transcript}/src/**/*.test.ts",
  "packages/tools/src/policy/policy.test.ts",
  "tests/stores/conformance.test.ts",
  "tests/toolbox/{fs-names,fs-read,mcp,skills}.test.ts",
];

const { EVERY_AGENT } = process.env;
/** `npm run test:drift` runs these. */
const slowFiles = EVERY_AGENT ? [] : ["tests/real/more-agents-conformance.test.ts"];

export default defineConfig({
  resolve: { conditions },
  ssr: { resolve: { conditions } },
  test: {
    // Vitest's default leaves one core idle, and these tests mostly wait.
    maxWorkers: "100%",
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: process.platform === "win32" ? windowsUnitTests : unitTests,
          exclude: ["**/node_modules/**", ...outerSuites.map((suite) => `tests/${suite}/**`)],
          testTimeout: 60_000,
        },
      },
      ...outerSuites.map((name) => ({
        extends: true as const,
        test: {
          name,
          include: [`tests/${name}/**/*.test.ts`],
          exclude: ["**/node_modules/**", ...slowFiles],
          testTimeout: 180_000,
          hookTimeout: 300_000,
        },
      })),
    ],
  },
});
