import { lstat, realpath, stat } from "node:fs/promises";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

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

/** Whether a folder is in one of `roots` or, if it is gone, the nearest one above it is. */
export async function wasWithin(roots: string[], path: string): Promise<boolean> {
  if (await folderWithin(roots, path)) return true;
  if (!roots.some((root) => contains(root, resolve(path))) || dirname(path) === path) return false;
  return !(await lstat(path).catch(() => undefined)) && wasWithin(roots, dirname(path));
}

/** The top of the git work tree that holds `folder`, if one does. */
export async function repositoryOf(folder: string): Promise<string | undefined> {
  // `.git` is a file in a linked work tree. A folder of that name with no HEAD is no repository.
  const [git, head] = await Promise.all(
    [".git", ".git/HEAD"].map((name) => stat(join(folder, name)).catch(() => undefined)),
  );
  if (head || git?.isFile()) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}

function contains(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}
