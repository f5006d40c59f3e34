/** What `find` does, and which files it hands to another program. */
import { valuesOf, type Word } from "./line.ts";
import { including } from "./search.ts";
import type { Use } from "./use.ts";
import { type Choice, filesUnder } from "./walk.ts";

const FLAGS = "( ) ! -a -and -o -or -not -print -print0 -prune -empty -depth -xdev -ls -quit -executable".split(" ");
const TESTS =
  /^-(i?name|i?path|i?wholename|i?regex|regextype|type|maxdepth|mindepth|size|[acm]time|[acm]min|newer(mt)?|perm|user|group|printf)$/;

export function find(args: Word[]): Use {
  const first = args.findIndex(({ value }) => /^[-(!]/.test(value));
  const [paths, expression] = first < 0 ? [args, []] : [args.slice(0, first), args.slice(first)];
  let onlyLooks = true;
  for (let at = 0; at < expression.length; at++) {
    const { value } = expression[at] as Word;
    onlyLooks &&= TESTS.test(value) ? !expression[++at]?.glob : FLAGS.includes(value);
    if (!onlyLooks) break;
  }
  const reads = paths.length > 0 ? valuesOf(paths) : ["."];
  return { onlyLooks, reads, lists: (folder) => filesUnder(folder, reads, choiceOf(valuesOf(expression))) };
}

/** Only `-name` narrows the files, and only if each alternative has one. So this errs towards more. */
function choiceOf(expression: string[]): Choice {
  const alternatives: string[][] = [[]];
  for (const word of expression) {
    if (word === "-o" || word === "-or") alternatives.push([]);
    else alternatives.at(-1)?.push(word);
  }
  const names = alternatives
    .filter((words) => !words.includes("-prune") || words === alternatives.at(-1))
    .map((words) => {
      const at = words.indexOf("-name");
      const before = words.slice(0, at).findLast((word) => word !== "(");
      return at < 0 || before === "!" || before === "-not" ? "*" : (words[at + 1] ?? "*");
    });
  return { filters: names.map((name) => including(name, "file")), onlyIncluded: true };
}
