import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const root = join(import.meta.dirname, "../..");
export const read = (path) => readFileSync(join(root, path), "utf8");
export const pages = globSync(["*.md", "docs/{,reference/}*.md", "packages/*/README.md", "examples/{,*/}README.md"], {
  cwd: root,
});
