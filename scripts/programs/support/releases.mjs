// Where each agent is published, for `npm run test:drift`.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { installFromNpm } from "./npm.mjs";

const platform = `${process.platform}-${process.arch}`;

/**
 * By the name in the conformance suite's titles. `file` is the program within the package. Where an agent's main
 * package needs an install script, `from` is the package for this platform. `older` are the versions that keep working.
 */
export const releases = {
  codex: { from: "@openai/codex", file: "../../.bin/codex", older: ["0.152.0", "0.167.2"] },
  "claude-code": { from: `@anthropic-ai/claude-code-${platform}`, file: "claude", older: ["2.1.268", "2.1.330"] },
  pi: { from: "@earendil-works/pi-coding-agent", file: "../../.bin/pi", older: ["0.85.0", "1.5.2"] },
  omp: { from: "@oh-my-pi/pi-coding-agent", file: "../../.bin/omp" },
  opencode: { from: `opencode-${platform}`, file: "bin/opencode", older: ["1.17.19", "1.18.32"] },
  "opencode-2": { from: `@opencode/cli-${platform}`, file: "bin/opencode" },
  gemini: { from: "@google/gemini-cli", file: "../../.bin/gemini" },
  copilot: { from: "@github/copilot", file: "npm-loader.js" },
  qwen: { from: "@qwen-code/qwen-code", file: "cli-entry.js" },
  cline: { from: `@cline/cli-${platform}`, file: "bin/cline" },
  kilo: { from: `@kilocode/cli-${platform}`, file: "bin/kilo" },
  droid: { from: `@factory/cli-${platform}`, file: "bin/droid" },
};

/** The gate cases that a release cannot pass. docs/reference/agents.md says what happens instead. */
export const impossibleCases = { "claude-code@2.1.268": ["content rule"] };

export function newestVersion(agent) {
  return execFileSync("npm", ["view", releases[agent].from, "dist-tags.latest"], { encoding: "utf8" }).trim();
}

/** Installs one release into `.toolchain/drift`, and returns its program. */
export function installRelease(agent, version) {
  const { from, file } = releases[agent];
  const folder = installFromNpm({ name: join("drift", `${agent}-${version}`), dependencies: { [from]: version } });
  return join(folder, "node_modules", from, file);
}
