import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";

const toolchain = join(import.meta.dirname, "..", "..", "..", ".toolchain");

/** Installs a conda-forge package into `.toolchain/<name>`, unless its program is there already. */
export function installFromConda({ name, spec, program }) {
  const prefix = join(toolchain, name);
  const binary = join(prefix, "bin", program);
  if (existsSync(binary)) return;
  console.error(`Installing ${spec} into .toolchain/${name}…`);
  spawnSync("micromamba", ["create", "-q", "-y", "-p", prefix, "-c", "conda-forge", spec], { stdio: "inherit" });
  if (existsSync(binary)) return;
  console.error(`Could not install ${program}. Install micromamba, or link your own ${program} at ${binary}.`);
  process.exit(1);
}
