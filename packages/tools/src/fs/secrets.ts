import { SECRET_FILES } from "@turnwise/transcript/secrets";
import ignore from "ignore";

/** The test takes a path from the root, with forward slashes. */
export function secretTest(more: readonly string[]): (path: string) => boolean {
  // `ignore` caches every path that it is asked about, so this is made for one call and then dropped.
  const rules = ignore({ allowRelativePaths: true }).add([...SECRET_FILES, ...more]);
  return (path) => path !== "" && rules.ignores(path);
}

/** Knows a key under any name by how its file starts. Source code that merely quotes one does not count. */
export function startsLikeKey(head: string): boolean {
  return /^\s*-----BEGIN [A-Z ]*PRIVATE KEY/.test(head) || /^\s*\{.*"private_key"\s*:\s*"-----BEGIN/s.test(head);
}
