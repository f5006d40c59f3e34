/** Agents send files such as `AGENTS.md` to their vendor by themselves. A link or an import in one is a read like any other. */
import { readFile, realpath, stat } from "node:fs/promises";
import { dirname, resolve, sep } from "node:path";
import type { AgentHost } from "@turnwise/transcript/provider";
import { askBeforeStart } from "./ask-before-start.ts";

/** Where an agent looks for a project's instructions. */
export interface InstructionFiles {
  cwd: string;
  /** Relative paths, which are looked for in `cwd` and in each folder above it. */
  names: readonly string[];
  /** Give this, the user's home folder, if the agent follows `@path` in those files. */
  importsFrom?: string;
}

/** Whether the agent may load them. If not, a notice says why, and the adapter must switch their loading off. */
export async function mayLoadInstructions(
  host: AgentHost,
  { cwd, names, importsFrom }: InstructionFiles,
): Promise<boolean> {
  const pending = foldersFrom(await realpath(cwd)).flatMap((folder) =>
    names.map((name) => ({ path: resolve(folder, name), folder })),
  );
  const seen = new Set<string>();
  for (const { path, folder } of pending) {
    if (seen.has(path) || !(await stat(path).catch(() => undefined))?.isFile()) continue;
    seen.add(path);
    const real = await realpath(path);
    if (!(await mayRead(host, path, isOwnMarkdown(real, folder)))) {
      const message = `The project's instruction files were not loaded, because reading ${real} was not allowed.`;
      host.emit({ type: "notice", code: "instructions-skipped", level: "warning", message });
      return false;
    }
    if (importsFrom === undefined) continue;
    for (const name of importsIn(await readFile(real, "utf8").catch(() => ""))) {
      const starts = name.startsWith("~/") ? [importsFrom] : [dirname(path), dirname(real)];
      pending.push(...starts.map((start) => ({ path: resolve(start, name.replace(/^~\//, "")), folder })));
    }
  }
  return true;
}

/** The folder and each one above it, nearest first. */
export function foldersFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersFrom(dirname(folder))];
}

/** Instructions above `cwd`, as at the root of a monorepo, are no surprise to anyone, so only a deny rule stops them. */
function isOwnMarkdown(real: string, folder: string): boolean {
  return real.startsWith(folder.endsWith(sep) ? folder : folder + sep) && /\.mdc?$/i.test(real);
}

async function mayRead(host: AgentHost, path: string, isExpected: boolean): Promise<boolean> {
  const action = { effect: "read", target: path } as const;
  const decision = await host.consult(action);
  if (decision === "allow" || (decision === "ask" && isExpected)) return true;
  return askBeforeStart(host, { kind: "read", name: "load_instructions", intent: { title: path, actions: [action] } });
}

/** Agents differ on what ends a path, so each is also tried without its anchor and its closing punctuation. */
function importsIn(text: string): string[] {
  return [...text.matchAll(/(?<!\w)@((?:\\ |\S)+)/g)].flatMap(([, written = ""]) => {
    const name = written.replaceAll("\\ ", " ");
    return [name, name.replace(/#.*/, ""), name.replace(/[^\w/]+$/, "")];
  });
}
