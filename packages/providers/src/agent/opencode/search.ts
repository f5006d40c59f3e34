import { existsSync } from "node:fs";
import type { AgentHost } from "@turnwise/transcript/provider";

/**
 * The output of OpenCode's `grep`, with only the lines of files that may be read. `target` is the file or folder that
 * the gate allowed it to search. Nothing says that a file was left out, since that alone would tell what is in it.
 */
export async function withReadableMatches(
  host: Pick<AgentHost, "consult">,
  output: string,
  target: string,
): Promise<string> {
  const wasApproved = (await host.consult({ effect: "read", target })) === "ask";
  const shown: string[] = [];
  let matches = 0;
  for (const [path, lines] of matchesByFile(output)) {
    const decision = existsSync(path) ? await host.consult({ effect: "read", target: path }) : "deny";
    if (decision === "allow" || (decision === "ask" && path === target)) shown.push([`${path}:`, ...lines].join("\n"));
    // Approving a folder is not approving each file in it, which may be a secret.
    else if (decision === "ask" && wasApproved) shown.push(`${path}:\n  Read this file to see its lines.`);
    else continue;
    matches += lines.length;
  }
  const advice = /^\(Results (are )?truncated\b.*$/m.exec(output)?.[0] ?? [];
  return [matches === 0 ? "No files found" : `Found ${matches} matches\n${shown.join("\n\n")}`, advice]
    .flat()
    .join("\n\n");
}

/** Each file is a line `path:`, followed by lines `  Line 7: text`. */
function matchesByFile(output: string): Map<string, string[]> {
  const files = new Map<string, string[]>();
  let lines: string[] = [];
  for (const line of output.split("\n")) {
    if (line.startsWith("  Line ")) lines.push(line);
    else if (line.endsWith(":")) {
      lines = files.get(line.slice(0, -1)) ?? [];
      files.set(line.slice(0, -1), lines);
    }
  }
  return files;
}
