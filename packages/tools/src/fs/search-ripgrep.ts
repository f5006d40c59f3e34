import { existsSync } from "node:fs";
import { join, sep } from "node:path";
import { launch } from "@turnwise/process";
import { CappedOutput } from "../process/output.ts";
import { refusal } from "./refusal.ts";
import type { Match, Query } from "./search-query.ts";
import type { Tree } from "./walk.ts";

const FLAGS = [
  ...["--no-config", "--no-messages", "--no-ignore-messages", "--engine=auto", "--crlf"],
  ...["--null", "--line-number", "--with-filename", "--no-heading", "--max-columns=2000", "--max-columns-preview"],
  // Only `.gitignore` files count, and none above the root.
  ...["--hidden", "--glob=!.git", "--no-require-git", "--no-ignore-parent"],
  ...["--no-ignore-global", "--no-ignore-dot", "--no-ignore-exclude"],
];

export async function* searchWithRipgrep(
  command: string,
  tree: Tree,
  query: Query,
  signal: AbortSignal,
): AsyncGenerator<Match> {
  const running = await launch({ command, args: argumentsFor(tree, query), cwd: tree.layer, env: {}, paced: true });
  const problems = new CappedOutput(2000);
  running.stderr.setEncoding("utf8").on("data", (text: string) => problems.add(text));
  const exited = running.wait({ signal });
  try {
    let unfinished = "";
    for await (const text of running.stdout.setEncoding("utf8")) {
      const records = (unfinished + text).split("\n");
      unfinished = records.pop() ?? "";
      for (const record of records) {
        const [, path, line, matched = ""] = /^(?:\.[/\\])?([^\0]+)\0(\d+):(.*)$/s.exec(record) ?? [];
        if (path) yield { name: path.replaceAll(sep, "/"), line: Number(line), text: matched };
      }
    }
    const { code } = await exited;
    signal.throwIfAborted();
    // An unreadable file also gives 2, but says nothing.
    if (code === 2 && problems.text()) throw refusal(problems.text().trim(), "Fix the pattern, or set `literal`.");
  } finally {
    await running.stop();
  }
}

function argumentsFor(tree: Tree, { pattern, glob, literal, ignoreCase }: Query): string[] {
  const args = [...FLAGS, `--regexp=${pattern}`];
  if (literal) args.push("--fixed-strings");
  if (ignoreCase) args.push("--ignore-case");
  // These two only save work: every match is checked again. `--glob` would override `.gitignore`; a type does not.
  if (glob && /^\*\.[\w.]+$/.test(glob)) args.push(`--type-add=wanted:${glob}`, "--type=wanted");
  if (tree.start && !tree.base && existsSync(join(tree.layer, ".gitignore"))) args.push("--ignore-file=.gitignore");
  return [...args, "--", `./${tree.start}`];
}
