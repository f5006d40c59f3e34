import { readdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { CREDENTIAL_STORES } from "@turnwise/transcript/secrets";
import { secretTest } from "../fs/secrets.ts";

/** Git cannot run without its config, and installed packages bring public certificates that they need. */
const NOT_SEARCHED = new Set([".git", "node_modules", "site-packages"]);

/** The secret files and folders in a project and at the top of the home folder, and the usual credential stores. */
export async function secretPaths(root: string, home: string): Promise<string[]> {
  const isSecret = secretTest([]);

  async function search(top: string, folder: string, isDeep: boolean): Promise<string[]> {
    const entries = await readdir(join(top, folder), { withFileTypes: true }).catch(() => undefined);
    // A folder that cannot be listed may hold anything.
    if (!entries) return folder ? [join(top, folder)] : [];
    const found = entries.map((entry) => {
      const path = posix.join(folder, entry.name);
      if (isSecret(entry.isDirectory() ? `${path}/` : path)) return [join(top, path)];
      return isDeep && entry.isDirectory() && !NOT_SEARCHED.has(entry.name) ? search(top, path, true) : [];
    });
    return (await Promise.all(found)).flat();
  }

  const stores = CREDENTIAL_STORES.map((store) => join(home, store));
  return [...stores, ...(await search(home, "", false)), ...(await search(root, "", true))];
}
