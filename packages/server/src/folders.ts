import { realpath, stat } from "node:fs/promises";
import { isAbsolute, relative, resolve, sep } from "node:path";

/** The real path of `path`, if it exists and lies in one of `roots` once links are followed. */
export async function realPathWithin(roots: string[], path: string): Promise<string | undefined> {
  // On Windows, even looking up a path such as \\host\share sends the user's credentials to that host.
  if (/^[\\/]{2}/.test(path) && !roots.some((root) => contains(root, resolve(path)))) return undefined;
  const [real, ...realRoots] = await Promise.all([path, ...roots].map((each) => realpath(each).catch(() => undefined)));
  return real && realRoots.some((root) => root && contains(root, real)) ? real : undefined;
}

export async function folderWithin(roots: string[], path: string): Promise<string | undefined> {
  const real = isAbsolute(path) || roots.includes(path) ? await realPathWithin(roots, path) : undefined;
  return real && (await stat(real)).isDirectory() ? real : undefined;
}

function contains(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}
