import { sep } from "node:path";
import type { PolicyRule } from "@turnwise/tools";
import { Policy } from "@turnwise/tools/gate";

/**
 * Whether a rule denies reading a document. Indexing belongs to no conversation, so a relative pattern is tried from
 * where the command was started and from each listed folder that holds the file.
 */
export function deniedDocuments(rules: readonly PolicyRule[], folders: string[]): (path: string) => Promise<boolean> {
  const policy = new Policy(rules);
  return async (path) => {
    const starts = [process.cwd(), ...folders.filter((folder) => path.startsWith(folder + sep))];
    for (const cwd of starts) if (await policy.deniesRead(path, { conversationId: "", turnId: "", cwd })) return true;
    return false;
  };
}
