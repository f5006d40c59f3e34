/**
 * Turns a layout into Seatbelt's rules for files. The last rule that matches wins, so they go from the top down.
 * The library's own lists cannot say "all but this, except that", as a state folder among hidden data needs.
 */
import { dirname } from "node:path";
import type { Access, Layout } from "./layout.ts";
import { stepsTo } from "./paths.ts";

/** A rule on one operation beats a later one on its wildcard, so those that any rule names are always named. */
const WRITE = "file-write* file-write-create file-write-unlink";
const DEVICES = ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/dtracehelper", "/dev/autofs_nowait"];

/** `own` has the sandbox's own folders, the outer one first. */
export function fileRules(layout: Layout, own: Record<string, Access>): string[] {
  const changes = [...new Set(["/", ...layout.boundaries])]
    .filter((path) => path === "/" || layout.accessAt(path) !== layout.accessAt(dirname(path)))
    .sort();
  const accesses = [...changes.map((path) => [path, layout.accessAt(path)] as const), ...Object.entries(own)];
  const nested = accesses.flatMap(([path, access]) => [
    rule(access === "read" || access === "write", "file-read*", "subpath", path),
    rule(access === "write", WRITE, "subpath", path),
  ]);
  // Moving a folder, or swapping a link, would take a protected file out from under its rule or put one there.
  const above = [...changes.map(dirname), ...layout.spellings.readOnly].flatMap(stepsTo);
  const pinned = [...new Set([...above, ...changes])].filter((path) => layout.accessAt(path) === "write");
  return [
    ...nested,
    ...pinned.map((path) => rule(false, "file-write-create file-write-unlink", "literal", path)),
    ...DEVICES.map((path) => rule(true, "file-read* file-write*", "literal", path)),
    // No program starts unless it can read the root, and resolve a path through hidden folders.
    rule(true, "file-read*", "literal", "/"),
    "(allow file-read-metadata (vnode-type DIRECTORY) (vnode-type SYMLINK))",
  ];
}

function rule(isAllowed: boolean, operations: string, filter: "subpath" | "literal", path: string): string {
  return `(${isAllowed ? "allow" : "deny"} ${operations} (${filter} ${JSON.stringify(path)}))`;
}
