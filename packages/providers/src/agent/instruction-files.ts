/** Agents send files such as `AGENTS.md` to their vendor by themselves. A link or an import in one is a read like any other. */
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import type { AgentHost } from "@turnwise/transcript/provider";
import { askBeforeStart } from "./ask-before-start.ts";

/** Where an agent looks for a project's instructions. */
export interface InstructionFiles {
  cwd: string;
  /** Relative paths, which are looked for in `cwd` and in each folder above it. A folder stands for its Markdown files. */
  names: readonly string[];
  /** Give this, the user's home folder, if the agent follows `@path` in those files. */
  importsFrom?: string;
  /** Set if the agent does not look above `cwd`. */
  onlyInCwd?: boolean;
}

/** Whether the agent may load them. If not, a notice says why, and the adapter must switch their loading off. */
export function mayLoadInstructions(host: AgentHost, files: InstructionFiles): Promise<boolean> {
  return new InstructionReads(host).mayLoadAll(files);
}

/** One session's verdicts on instruction files, so that nobody is asked twice about one. */
export class InstructionReads {
  readonly #host: AgentHost;
  readonly #verdicts = new Map<string, Promise<boolean>>();

  constructor(host: AgentHost) {
    this.#host = host;
  }

  async mayLoadAll({ cwd, names, importsFrom, onlyInCwd }: InstructionFiles): Promise<boolean> {
    const folders = foldersFrom(await realpath(cwd)).slice(0, onlyInCwd ? 1 : undefined);
    const pending: { path: string; folder: string }[] = [];
    for (const folder of folders) {
      for (const name of names) for await (const path of filesAt(resolve(folder, name))) pending.push({ path, folder });
    }
    const seen = new Set<string>();
    for (const { path, folder } of pending) {
      if (!(await stat(path).catch(() => undefined))?.isFile()) continue;
      // Links to folders can give one file countless paths.
      const identity = join(await realpath(dirname(path)), basename(path));
      if (seen.has(identity)) continue;
      seen.add(identity);
      if (!(await this.mayLoad(path, folder))) return false;
      if (importsFrom === undefined) continue;
      const real = await realpath(path);
      const bases = new Set([dirname(path), dirname(real)]);
      for (const name of importsIn(await readFile(real, "utf8").catch(() => ""))) {
        for (const base of name.startsWith("~/") ? [importsFrom] : bases)
          pending.push({ path: resolve(base, name.replace(/^~\//, "")), folder });
      }
    }
    return true;
  }

  /** Judges one file, which was found by way of `folder`. */
  async mayLoad(path: string, folder: string): Promise<boolean> {
    const real = await realpath(path).catch(() => undefined);
    if (real === undefined) return false;
    const verdict = this.#verdicts.get(real) ?? this.#judge(path, real, folder);
    this.#verdicts.set(real, verdict);
    return verdict;
  }

  async #judge(path: string, real: string, folder: string): Promise<boolean> {
    const decision = await this.#host.consult({ effect: "read", target: path });
    if (decision === "allow" || (decision === "ask" && isOwnMarkdown(real, folder))) return true;
    // The approver has to see where a link leads.
    const actions = [...new Set([path, real])].map((target) => ({ effect: "read", target }) as const);
    const request = { kind: "read", name: "load_instructions", intent: { title: real, actions } };
    if (await askBeforeStart(this.#host, request)) return true;
    const message = `Some of the project's instructions were not loaded, because reading ${real} was not allowed.`;
    this.#host.emit({ type: "notice", code: "instructions-skipped", level: "warning", message });
    return false;
  }
}

/** The folder and each one above it, nearest first. */
export function foldersFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersFrom(dirname(folder))];
}

const markdown = /\.mdc?$/i;

/** The path itself or, for a folder, the Markdown files below it. Agents follow links to folders, which may loop. */
async function* filesAt(path: string, visited = new Set<string>()): AsyncGenerator<string> {
  const entries = await readdir(path, { withFileTypes: true }).catch(() => undefined);
  if (!entries) {
    if (visited.size === 0 || markdown.test(path)) yield path;
    return;
  }
  const real = await realpath(path);
  if (visited.has(real)) return;
  visited.add(real);
  for (const entry of entries) {
    if (!entry.isFile() || markdown.test(entry.name)) yield* filesAt(join(path, entry.name), visited);
  }
}

/** Instructions above `cwd`, as at the root of a monorepo, are no surprise to anyone, so only a deny rule stops them. */
function isOwnMarkdown(real: string, folder: string): boolean {
  return real.startsWith(folder.endsWith(sep) ? folder : folder + sep) && markdown.test(real);
}

/** Agents differ on what ends a path, so each is also tried without its anchor, its markup and its closing punctuation. */
function importsIn(text: string): Set<string> {
  const names = [...text.matchAll(/(?<![a-z\d])@(?=((?:\\ |\S){1,1024}))/gi)].flatMap(([, written = ""]) => {
    const name = written.replaceAll("\\ ", " ");
    const cuts = [name, name.replace(/#.*/, ""), name.replace(/([#*\]<`|\\]|~~).*/, "")];
    return cuts.flatMap((cut) => [cut, /^.*[\p{L}\p{N}]/u.exec(cut)?.[0] ?? cut]);
  });
  return new Set(names);
}
