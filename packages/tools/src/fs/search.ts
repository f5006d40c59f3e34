import { lstat, stat } from "node:fs/promises";
import { join } from "node:path";
import { findProgram } from "@turnwise/process";
import type { Tool, ToolContext } from "@turnwise/transcript/plugin";
import { defineTool } from "../define-tool.ts";
import { clean } from "../process/output.ts";
import { decode } from "./encoding.ts";
import { readHead, shorten } from "./lines.ts";
import { ifMissing, refusal } from "./refusal.ts";
import { searchBuiltIn } from "./search-built-in.ts";
import { type Match, Query } from "./search-query.ts";
import { searchWithRipgrep } from "./search-ripgrep.ts";
import { startsLikeKey } from "./secrets.ts";
import { globTest, Tree } from "./walk.ts";
import { type FileToolsOptions, Workspace } from "./workspace.ts";

const MAX_MATCHES = 200;
const MAX_LINE_CHARACTERS = 300;
const TIMEOUT_MS = 60_000;

export function searchTool(options: FileToolsOptions): Tool {
  return defineTool({
    name: "fs_search",
    description:
      `Search the content of files. Shows up to ${MAX_MATCHES} matches, as path:line:text. ` +
      "Binary files and what .gitignore names are left out.",
    input: Query,
    kind: "search",
    needsApproval: false,
    idempotent: true,
    async describe({ path = ".", pattern }, { cwd }) {
      const { target } = await (await Workspace.open(options, cwd)).locate(path);
      return { actions: [{ effect: "read", target }], title: pattern };
    },
    async execute(query, context) {
      const deadline = AbortSignal.timeout(TIMEOUT_MS);
      const matches: Match[] = [];
      let note: string | undefined;
      try {
        for await (const match of search(query, options, context, AbortSignal.any([context.signal, deadline]))) {
          if (matches.length === MAX_MATCHES) {
            note = `Only ${MAX_MATCHES} matches are shown.`;
            break;
          }
          matches.push(match);
        }
      } catch (error) {
        if (!deadline.aborted) throw error;
        note = `The search was stopped after ${TIMEOUT_MS / 1000} s.`;
      }
      const lines = matches
        .sort((first, second) => first.name.localeCompare(second.name, "en") || first.line - second.line)
        .map(({ name, line, text }) => `${name}:${line}:${clean(shorten(text, MAX_LINE_CHARACTERS))}`);
      if (note) lines.push(`[${note} Narrow \`pattern\`, \`path\` or \`glob\`.]`);
      return lines.join("\n") || "[No matches.]";
    },
  });
}

/** What may be shown is decided here, file by file, so that both engines give the same answer. */
async function* search(
  query: Query,
  options: FileToolsOptions,
  { cwd, consult }: ToolContext,
  signal: AbortSignal,
): AsyncGenerator<Match> {
  const workspace = await Workspace.open(options, cwd);
  const place = await workspace.locate(query.path ?? ".");
  const stats = await stat(place.source).catch(ifMissing);
  if (!stats?.isDirectory() && !stats?.isFile()) {
    throw refusal(`${query.path} is not a folder or a file.`, "Use fs_list to find the right name.");
  }
  const ripgrep = options.ripgrep ?? findProgram("rg", process.env);
  const matchesGlob = await globTest(workspace, query.glob, place.name);
  // Whatever let this call run covers the files under its path, unless the policy is stricter about one of them.
  const admitted = await consult?.({ effect: "read", target: place.target });
  const [top] = workspace.layers;

  for (const layer of workspace.layers) {
    const start = await lstat(join(layer, place.name)).catch(ifMissing);
    if (!start?.isDirectory() && !start?.isFile()) continue;
    const tree = await Tree.open(workspace, layer, place.name);
    const mayShow = async (name: string): Promise<boolean> => {
      if (!matchesGlob(name) || !(await tree.shows(name))) return false;
      if (layer !== top && (await lstat(join(top, name)).catch(ifMissing))) return false;
      const decision = await consult?.({ effect: "read", target: join(workspace.root, name) });
      if (decision !== "allow" && decision !== admitted) return false;
      const head = await readHead(join(layer, name)).then(decode, () => "\0");
      return !head.includes("\0") && !startsLikeKey(head);
    };
    // Both engines give a file's matches together.
    let last: { name: string; shown: boolean } | undefined;
    const found = ripgrep
      ? searchWithRipgrep(ripgrep, tree, query, signal)
      : searchBuiltIn(tree, start.isFile(), matchesGlob, query, signal);
    for await (const match of found) {
      if (last?.name !== match.name) last = { name: match.name, shown: await mayShow(match.name) };
      if (last.shown) yield match;
    }
  }
}
