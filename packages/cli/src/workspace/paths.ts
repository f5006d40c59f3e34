import { readdir } from "node:fs/promises";
import { join } from "node:path";

const MAX_FOUND = 12;
const MAX_SEARCHED = 20_000;
const UNSEARCHED = /^(\.|(node_modules|__pycache__|dist|target|vendor)$)/;

/** What `@typed` may mean in `folder`, nearest first. A folder's path ends with a slash. */
export async function findPaths(folder: string, typed: string): Promise<string[]> {
  const wanted = typed.toLowerCase();
  const found: string[] = [];
  const queue = [""];
  let searched = 0;
  for (const parent of queue) {
    const entries = await readdir(join(folder, parent), { withFileTypes: true }).catch(() => []);
    for (const entry of entries) {
      const path = parent + entry.name + (entry.isDirectory() ? "/" : "");
      const lower = path.toLowerCase();
      // Hidden and generated ones are offered only to someone who begins to name them.
      const isNamed = wanted.startsWith(lower) || (wanted.length > parent.length && lower.startsWith(wanted));
      if (UNSEARCHED.test(entry.name) && !isNamed) continue;
      if (lower.includes(wanted) && !(entry.isDirectory() && lower === wanted)) found.push(path);
      if (entry.isDirectory()) queue.push(path);
    }
    searched += entries.length;
    if (found.length >= MAX_FOUND || searched >= MAX_SEARCHED) break;
  }
  return found.slice(0, MAX_FOUND);
}
