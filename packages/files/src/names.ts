/**
 * A file's name is bytes, which need not be UTF-8. In such a name each byte past ASCII is held as a lone surrogate, so
 * that every path is a string and still names its file. Paths inside a folder have forward slashes.
 */
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { isAbsolute, relative, sep } from "node:path";

const ESCAPE = 0xdc00;

function nameOf(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return String.fromCharCode(...Array.from(bytes, (byte) => (byte < 0x80 ? byte : ESCAPE + byte)));
}

function bytesOf(path: string): Buffer {
  const pieces = path.split(/([\udc80-\udcff])/u);
  return Buffer.concat(pieces.map((text, at) => (at % 2 ? Buffer.of(text.charCodeAt(0) - ESCAPE) : Buffer.from(text))));
}

/** What to give `node:fs` for a path inside `root`. */
export function onDisk(root: string, path: string): string | Buffer {
  const whole = `${root}/${path}`;
  return path.isWellFormed() ? whole : bytesOf(whole);
}

export function namesIn(root: string, path: string): string[] {
  const names = readdirSync(onDisk(root, path));
  if (!names.some((name) => name.includes("\ufffd"))) return names;
  return readdirSync(onDisk(root, path), "buffer").map(nameOf);
}

/** Paths as git reads them with `-z`. */
export function joinPaths(paths: readonly string[]): Buffer {
  return bytesOf(paths.map((path) => `${path}\0`).join(""));
}

/** Paths as git writes them with `-z`. */
export function splitPaths(output: Buffer): string[] {
  if (isUtf8(output)) return output.toString().split("\0").slice(0, -1);
  const decode = (path: string): string[] => path.split("/").map((name) => nameOf(Buffer.from(name, "latin1")));
  const paths = output.toString("latin1").split("\0").slice(0, -1);
  return paths.map((path) => decode(path).join("/"));
}

export function childOf(folder: string, name: string): string {
  return folder === "" ? name : `${folder}/${name}`;
}

/** The folder's path and the name. The root's path is empty. */
export function splitName(path: string): [folder: string, name: string] {
  const slash = path.lastIndexOf("/");
  return [path.slice(0, Math.max(slash, 0)), path.slice(slash + 1)];
}

/** The folders that lead to a path, outermost first, without the root. */
export function parentsOf(path: string): string[] {
  const parents: string[] = [];
  for (let at = path.indexOf("/"); at !== -1; at = path.indexOf("/", at + 1)) parents.push(path.slice(0, at));
  return parents;
}

/** The path of `inner` inside `outer`, if it is there. Both are absolute. */
export function pathInside(outer: string, inner: string): string | undefined {
  const path = relative(outer, inner).replaceAll(sep, "/");
  return path === ".." || path.startsWith("../") || isAbsolute(path) ? undefined : path;
}

/** A file name for any text, such as a conversation's id. */
export function keyOf(text: string): string {
  return createHash("sha256").update(JSON.stringify(text)).digest("hex").slice(0, 24);
}

/** Puts a folder before what is in it. */
export function byPath(a: { path: string }, b: { path: string }): number {
  return a.path < b.path ? -1 : Number(a.path > b.path);
}
