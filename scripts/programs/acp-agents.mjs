// Installs Copilot CLI, Qwen Code, Cline, Kilo and Droid into .toolchain/acp-agents, with a link to each in its `bin`.
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { installFromNpm } from "./support/npm.mjs";

const platform = `${process.platform}-${process.arch}`;
const programs = [
  { name: "copilot", from: "@github/copilot", version: "1.0.102", file: "npm-loader.js" },
  { name: "qwen", from: "@qwen-code/qwen-code", version: "0.24.4", file: "cli-entry.js" },
  // The main packages of these three only fetch and start the one for the platform.
  { name: "cline", from: `@cline/cli-${platform}`, version: "3.0.76", file: "bin/cline" },
  { name: "kilo", from: `@kilocode/cli-${platform}`, version: "7.7.9", file: "bin/kilo" },
  { name: "droid", from: `@factory/cli-${platform}`, version: "0.225.2", file: "bin/droid" },
];

const dependencies = Object.fromEntries(programs.map(({ from, version }) => [from, version]));
const bin = join(installFromNpm({ name: "acp-agents", dependencies }), "bin");
mkdirSync(bin, { recursive: true });
for (const { name, from, file } of programs) {
  if (!existsSync(join(bin, name))) symlinkSync(join("..", "node_modules", from, file), join(bin, name));
}
