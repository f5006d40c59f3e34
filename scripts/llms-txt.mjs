// llms.txt is the manual's contents, with paths from the repository's root. This checks it, or with --write, rewrites it.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const root = join(import.meta.dirname, "..");
const path = join(root, "llms.txt");
const wanted = readFileSync(join(root, "docs", "README.md"), "utf8").replaceAll("](", "](docs/");
if (process.argv.includes("--write")) writeFileSync(path, wanted);
else if (readFileSync(path, "utf8") !== wanted) {
  console.error("llms.txt differs from docs/README.md. Run `npm run sync`.");
  process.exitCode = 1;
}
