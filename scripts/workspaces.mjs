import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const root = join(import.meta.dirname, "..");

export const workspaces = readdirSync(join(root, "packages")).map((name) => {
  const folder = join(root, "packages", name);
  return { name, folder, manifest: JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) };
});
