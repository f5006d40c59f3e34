import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const toolchain = join(import.meta.dirname, "..", "..", "..", ".toolchain");

/** Installs npm packages into `.toolchain/<name>` without their install scripts, and returns that folder. */
export function installFromNpm({ name, dependencies }) {
  const folder = join(toolchain, name);
  if (existsSync(join(folder, "node_modules", ".package-lock.json"))) return folder;
  console.error(`Installing ${Object.keys(dependencies).join(", ")} into .toolchain/${name}…`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), JSON.stringify({ dependencies }));
  // After changing a version, copy the lockfile that npm leaves in the folder back to `locks`.
  const lock = join(import.meta.dirname, "..", "locks", name, "package-lock.json");
  if (existsSync(lock)) copyFileSync(lock, join(folder, "package-lock.json"));
  const { status, stderr } = spawnSync("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund"], {
    cwd: folder,
    stdio: ["ignore", "inherit", "pipe"],
    encoding: "utf8",
    shell: process.platform === "win32",
  });
  process.stderr.write(stderr ?? "");
  if (status === 0) return folder;
  // npm's first line is its error's code, and the second says what is wrong.
  const cause = /^npm error (?!code )(?:notarget )?(.+)/m.exec(stderr)?.[1] ?? "";
  throw new Error(`npm could not install ${Object.keys(dependencies).join(", ")}. ${cause}`.trim());
}
