import { isAbsolute } from "node:path";
import { expandHome, follow } from "./places.ts";

/** An absolute pattern for files in `root`, written to start there. Any other pattern is given back. */
export function startingAt(root: string, pattern: string): string {
  const names = pattern.replace(/\/$/, "/**").split("/");
  const depth = names.findIndex((_, index) => {
    const folder = expandHome(
      names
        .slice(0, index + 1)
        .join("/")
        .replace(/\\(.)/gs, "$1"),
    );
    return isAbsolute(folder) && follow(folder) === follow(root);
  });
  return depth < 0 ? pattern : names.slice(depth + 1).join("/") || ".";
}
