// Installs Copilot CLI, Qwen Code, Cline, Kilo and Droid into .toolchain/acp-agents, with a link to each in its `bin`.
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { installFromNpm } from "./support/npm.mjs";
import { releases } from "./support/releases.mjs";

const versions = { copilot: "1.0.102", qwen: "0.24.4", cline: "3.0.76", kilo: "7.7.9", droid: "0.225.2" };
const programs = Object.entries(versions).map(([name, version]) => ({ ...releases[name], name, version }));

const dependencies = Object.fromEntries(programs.map(({ from, version }) => [from, version]));
const bin = join(installFromNpm({ name: "acp-agents", dependencies }), "bin");
mkdirSync(bin, { recursive: true });
for (const { name, from, file } of programs) {
  if (!existsSync(join(bin, name))) symlinkSync(join("..", "node_modules", from, file), join(bin, name));
}
