import { lstatSync, realpathSync, type Stats } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|\/)/, () => homedir());
}

/** Whether `path` is `folder` or lies in it. */
export function holds(folder: string, path: string): boolean {
  return folder === "/" || path === folder || path.startsWith(`${folder}/`);
}

/** With links resolved, as far as the path exists. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path === dirname(path) ? path : join(realPath(dirname(path)), basename(path));
  }
}

/** What is at a path, without following a link there. */
export function entryAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** The folders above a path and then the path, from the top down. */
export function stepsTo(path: string): string[] {
  return path === dirname(path) ? [path] : [...stepsTo(dirname(path)), path];
}
