/** Which file a path in a tool call stands for. */
import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, join, resolve, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { JsonObject } from "@turnwise/transcript";
import type { Dialect } from "./dialects.ts";

export interface Place {
  dialect: Dialect["id"];
  cwd: string;
  home: string;
}

const UNICODE_SPACES = /[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g;
/** On Windows, Pi takes a drive as Git's bash, WSL or Cygwin write it. */
const SHELL_DRIVE = process.platform === "win32" ? /^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/|$)/i : /(?!)/;
const PI_FILE_TOOLS = ["read", "write", "edit", "ls", "grep", "find"];

/** A path means what it says. One that must exist may also be found as macOS spells it, as Pi would find it. */
export function piPath(tool: string, written: string, { cwd, home }: Place): string | undefined {
  const path = /^~($|[\\/])/.test(written) ? join(home, written.slice(1)) : written.replace(SHELL_DRIVE, "$1:/");
  const full = path.startsWith("file://") ? pathOfUrl(path) : resolve(cwd, path);
  if (full === undefined || tool === "write") return full;
  // Only what was written is varied, and not the folder that it starts from.
  const start = [cwd, home].find((folder) => !isAbsolute(written) && full.startsWith(folder + sep)) ?? "";
  const rest = full.slice(start.length);
  const spellings = [rest, rest.replace(UNICODE_SPACES, " ")].flatMap((each) => [
    each,
    each.replace(/ (?=[AP]M\.)/gi, "\u202F"),
    each.normalize("NFD"),
    each.replaceAll("'", "\u2019"),
    each.normalize("NFD").replaceAll("'", "\u2019"),
  ]);
  return spellings.map((each) => start + each).find((each) => existsSync(each)) ?? full;
}

/**
 * The input with which Pi opens the very file that was judged, if it might open another. Its versions differ on a
 * leading `@` and on Unicode spaces, and all take a file URL as it is.
 */
export function withExactPath(tool: string, input: JsonObject, place: Place): JsonObject | undefined {
  const { path } = input;
  if (place.dialect !== "pi" || !PI_FILE_TOOLS.includes(tool) || typeof path !== "string") return undefined;
  const isAmbiguous = /^@|^~\\|[^\x20-\x7E]|'| [AP]M\./i.test(path) || SHELL_DRIVE.test(path);
  const exact = isAmbiguous && piPath(tool, path, place);
  return exact ? { ...input, path: pathToFileURL(exact).href } : undefined;
}

/** Reads a path as Oh My Pi will, so that `@/etc/hosts` is not taken for a file in the workspace. */
export function ompPath(written: string, { cwd, home }: Place): string | undefined {
  const path = written
    .replace(UNICODE_SPACES, " ")
    .replace(/^:(?=[\\/~]|\.\.?[\\/])/, "")
    .replace(/^@(?=[\\/]|~($|\/))/, "");
  if (/^file:\/\//i.test(path)) return pathOfUrl(path);
  if (/^\/+$/.test(path)) return cwd;
  if (/^~($|\/)/.test(path)) return throughLinks(home + path.slice(1));
  if (path.startsWith("~")) return join(home, path.slice(1));
  return isAbsolute(path) ? throughLinks(path) : resolve(cwd, path);
}

/**
 * It hands an absolute path to the system unchanged, and there `link/..` is the folder above the link's target.
 * Where that differs from how the path reads, the file counts as unknown.
 */
function throughLinks(path: string): string | undefined {
  const head = /^.*\/\.\.(?=\/|$)/s.exec(path)?.[0];
  if (head === undefined) return resolve(path);
  const [opened, read] = [head, resolve(head)].map((each) => existsSync(each) && realpathSync.native(each));
  return opened && opened === read ? resolve(path) : undefined;
}

function pathOfUrl(url: string): string | undefined {
  try {
    return fileURLToPath(url);
  } catch {
    return undefined;
  }
}
