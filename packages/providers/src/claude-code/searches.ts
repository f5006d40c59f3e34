/** Takes the files that may not be read out of a result of `Grep`, before a long one is saved to disk. */
import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { AgentHost } from "@turnwise/transcript/provider";
import type { HookInput } from "./protocol.ts";
import { intentOf } from "./tools.ts";

/** The same whatever matched: anything more would tell whether a guess at a secret was right. */
const note = "Files that may not be read without approval are never part of a search. Use Read for those.";

const maxPathLength = 4096;

/** The answer to a `PostToolUse` hook. */
export async function filterSearch(host: AgentHost, hook: HookInput, conversationFolder: string): Promise<object> {
  const cwd = hook.cwd ?? conversationFolder;
  const { mode, content, filenames = [] } = (hook.tool_response ?? {}) as Output;
  // The gate has judged a search of one file as a read of it.
  if (isFile(intentOf("Grep", hook.tool_input, { cwd }).actions[0]?.target ?? cwd)) return {};

  const verdicts = new Map<string, boolean | undefined>();
  /** `undefined` for what is not a file. */
  const mayRead = async (name: string): Promise<boolean | undefined> => {
    if (!verdicts.has(name)) {
      const target = resolve(cwd, name);
      verdicts.set(name, isFile(target) ? (await host.consult({ effect: "read", target })) === "allow" : undefined);
    }
    return verdicts.get(name);
  };

  const files: string[] = [];
  for (const name of filenames) if (await mayRead(name)) files.push(name);
  const lines: string[] = [];
  const sources = new Set(files);
  for (const line of content?.split("\n") ?? []) {
    // A line begins `path:`, or `path-` around a match. A name may hold either, so each reading is judged.
    const readings = [...line.slice(0, maxPathLength).matchAll(/[:-]/g)].map(({ index }) => line.slice(0, index));
    const found = await Promise.all(readings.map(mayRead));
    if (!found.includes(true) || found.includes(false)) continue;
    lines.push(line);
    sources.add(readings[found.indexOf(true)] as string);
  }

  // The totals counted what was left out.
  const { appliedLimit, appliedOffset, timedOut } = hook.tool_response ?? {};
  const updatedToolOutput = {
    ...{ mode, appliedLimit, appliedOffset, timedOut, filenames: files, numFiles: sources.size },
    ...(content !== undefined && { content: lines.join("\n"), numLines: lines.length }),
    ...(mode === "count" && { numMatches: lines.reduce((sum, line) => sum + Number(/\d*$/.exec(line)?.[0]), 0) }),
  };
  return { hookSpecificOutput: { hookEventName: "PostToolUse", updatedToolOutput, additionalContext: note } };
}

interface Output {
  mode?: string;
  content?: string;
  filenames?: string[];
}

function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}
