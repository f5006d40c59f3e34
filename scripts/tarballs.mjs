// Packs every built workspace into release/, or into the folder that is named.
import { execFileSync } from "node:child_process";
import { globSync, mkdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { root, workspaces } from "./workspaces.mjs";

const folder = resolve(process.argv[2] ?? join(root, "release"));
mkdirSync(folder, { recursive: true });
for (const old of globSync(join(folder, "turnwise-*.tgz"))) rmSync(old);
const selected = workspaces.map(({ manifest }) => `--workspace=${manifest.name}`);
execFileSync("npm", ["pack", "--silent", "--pack-destination", folder, ...selected], {
  cwd: root,
  stdio: "inherit",
  shell: process.platform === "win32",
});
