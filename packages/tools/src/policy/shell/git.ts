/** Which git commands only look, and which files they would show. */
import { execFile } from "node:child_process";
import { join } from "node:path";
import { expandHome, foldersFrom, follow, from, repositoryOf, statOf } from "../places.ts";
import { valuesOf, type Word } from "./line.ts";
import { type Arguments, hasOption, parseArguments } from "./options.ts";
import type { Found, Use } from "./use.ts";
import { configWithCredentials } from "./walk.ts";

const TIMEOUT_MS = 10_000;
const MAX_OUTPUT_BYTES = 2_000_000;

const SUMMARIES = "stat shortstat numstat name-only name-status summary no-patch quiet";
const PATCHES = "patch unified word-diff color-words function-context check";
const DIFF = `${SUMMARIES} ${PATCHES} cached staged merge-base color no-color no-ext-diff no-textconv no-renames find-renames diff-filter= exit-code ignore-all-space ignore-space-change minimal patience histogram`;
const COMMITS =
  "oneline graph decorate no-decorate all branches tags remotes format pretty date= abbrev-commit max-count= skip= since= until= " +
  "after= before= author= committer= grep= reverse merges no-merges first-parent follow left-right topo-order count";
const HISTORY = `0123456789bipsuwMUWn:S:G: ${DIFF} ${COMMITS}`;

const NAMES_ONLY = ["--name-only", "--no-renames", "--no-relative", "--no-ext-diff", "--no-textconv"];
const SHOWS_NOTHING =
  /^(fatal|warning): (not a git repository|ambiguous argument|bad revision|invalid object name|path '|your current branch)/i;

const VERBS: Record<string, string> = {
  status: "bsuzalno short branch porcelain long untracked-files ignored show-stash",
  diff: `0123456789bpsuwMRUW ${DIFF}`,
  log: HISTORY,
  show: HISTORY,
  shortlog: `0123456789nse summary numbered email ${COMMITS}`,
  "rev-list": `0123456789n: ${COMMITS}`,
  blame: "eflnpstwL: porcelain line-porcelain date=",
  grep: "cEFhHiIlLnoPqvwWA:B:C:e: cached line-number ignore-case count name-only files-with-matches color no-color heading break",
  branch: "alrv all list remotes verbose show-current contains merged no-merged sort= format= no-color",
  tag: "0123456789ln list contains merged points-at sort= format=",
  remote: "v verbose",
  stash: "",
  describe: " tags always long abbrev all",
  "ls-files": "cdmostz cached deleted modified others stage exclude-standard full-name error-unmatch",
  "ls-tree": "dlrtz name-only long full-tree",
  "merge-base": "a all is-ancestor",
  "rev-parse":
    "q abbrev-ref short verify quiet show-toplevel show-prefix git-dir is-inside-work-tree symbolic-full-name",
};

export function git(words: Word[]): Use {
  let start = ".";
  let at = 0;
  // A setting on the command line can make any verb run a program.
  let hasSettings = false;
  for (; ; at++) {
    const next = words[at + 1];
    if (words[at]?.value === "-C" && next && !next.glob) {
      start = from(start, expandHome(next.value));
      at++;
    } else if (words[at]?.value === "-c") {
      hasSettings = true;
      at++;
    } else if (!["--no-pager", "-P", "--no-optional-locks"].includes(words[at]?.value ?? "")) break;
  }
  const [verb = "", ...rest] = valuesOf(words.slice(at));
  if (verb === "config") return config(start, rest);
  if (verb === "mv" || verb === "clone") {
    const operands = rest.filter((word) => !word.startsWith("-"));
    const writes = (verb === "mv" ? operands : operands.slice(1).slice(-1)).map((path) => from(start, path));
    return { onlyLooks: false, writes, mentions: valuesOf(words) };
  }
  if (hasSettings || !Object.hasOwn(VERBS, verb)) return { onlyLooks: false, mentions: valuesOf(words) };

  const parsed = parseArguments(words.slice(at + 1), VERBS[verb] as string);
  const operands = valuesOf(parsed.operands);
  const hasPattern = verb === "grep" && !hasOption(parsed, "e");
  const named = operands.slice(hasPattern ? 1 : 0).filter((operand) => !/^:([!^]|\(exclude\))/.test(operand));
  const onlyLooks = parsed.isKnown && onlyLists(verb, parsed) && !(hasPattern && parsed.operands[0]?.glob);
  return {
    onlyLooks,
    reads: [start, ...named.flatMap((operand) => pathsIn(operand)).map((path) => from(start, expandHome(path)))],
    reaches: onlyLooks ? (folder) => filesShown(follow(from(folder, start)), verb, parsed) : undefined,
    startsProgram: true,
  };
}

/** With a name, `branch` and `tag` make one. */
function onlyLists(verb: string, parsed: Arguments): boolean {
  const operands = valuesOf(parsed.operands);
  if (verb === "stash") return operands.join(" ") === "list" && parsed.beforeDashes > 0;
  if (verb === "remote") return operands.length === 0 || operands[0] === "get-url";
  if (verb !== "branch" && verb !== "tag") return true;
  return operands.length === 0 || hasOption(parsed, "l", "list", "contains", "merged", "no-merged", "points-at");
}

function config(start: string, args: string[]): Use {
  const file = from(start, ".git/config");
  const operands = args.filter((word) => !word.startsWith("-"));
  const isGet = args.some((word) => /^(--get.*|get|--list|list|-l)$/.test(word));
  if (!isGet && (operands.length > 1 || args.some((word) => /^(--unset|--edit|-e$|edit$)/.test(word)))) {
    return { onlyLooks: false, writes: [file] };
  }
  return { onlyLooks: false, reaches: (folder) => credentialsOf(follow(from(folder, start))) };
}

/** `HEAD:a` and `:0:a` name the file `a`. */
function pathsIn(operand: string): string[] {
  return [...new Set([operand, operand.slice(operand.indexOf(":") + 1), operand.slice(operand.lastIndexOf(":") + 1)])];
}

async function credentialsOf(folder: string): Promise<Found> {
  return { files: await configWithCredentials(join(repositoryOf(folder) ?? folder, ".git")) };
}

/** Git itself is asked, by the same command with names in place of content. */
async function filesShown(folder: string, verb: string, parsed: Arguments): Promise<Found> {
  const top = repositoryOf(folder);
  // Git takes a folder with a `HEAD` for a bare repository, and runs what its config says. Anyone can commit such a folder.
  const searched = foldersFrom(folder).filter((each) => top === undefined || each.length > top.length);
  if (searched.some((each) => statOf(join(each, "HEAD"))?.isFile())) return { files: [], isPartial: true };
  if (verb === "remote") return credentialsOf(folder);
  const operands = valuesOf(parsed.operands);
  // `HEAD:a` starts at the top of the repository, wherever git runs.
  const named = operands.flatMap((operand) => pathsIn(operand).slice(1)).filter((path) => !/^[!^(]/.test(path));
  const files = named.map((path) => join(top ?? folder, path));
  const revisions = operands.slice(0, parsed.beforeDashes);
  if (!showsContent(verb, parsed) && verb !== "show") return { files };

  const blobs = await blobsAmong(folder, [...revisions, ...revisions.flatMap((range) => range.split(/\.{2,3}/))]);
  // The id of a file's content says nothing of which file it is.
  if (!blobs?.every((name) => name.includes(":"))) return { files, isPartial: true };
  const kept = verb === "show" ? revisions.filter((revision) => !blobs.includes(revision)) : revisions;
  if (!showsContent(verb, parsed) || (kept.length === 0 && revisions.length > 0)) return { files };

  const options = parsed.optionWords.filter((word) => !/^(--graph|--name-status|--check)$/.test(word));
  const names = verb === "grep" ? ["-l", "--full-name"] : [...NAMES_ONLY, ...(verb === "diff" ? [] : ["--format="])];
  const paths = parsed.beforeDashes === Infinity ? [] : ["--", ...operands.slice(parsed.beforeDashes)];
  const listed = await run(folder, [verb, ...options, ...names, "--no-color", "-z", ...kept, ...paths]);
  const shown = (listed ?? "").split("\0").filter(Boolean).flatMap(pathsIn);
  return {
    files: [...files, ...shown.map((path) => from(top ?? folder, path.replace(/^\n/, "")))],
    isPartial: listed === undefined,
  };
}

/** The names that stand for one file's content. */
async function blobsAmong(folder: string, names: readonly string[]): Promise<string[] | undefined> {
  if (names.length === 0) return [];
  if (names.some((name) => name.includes("\n"))) return undefined;
  // `^{}` goes through a tag to what it points at.
  const input = names.map((name) => (name.includes(":") ? `${name}\n` : `${name}^{}\n`)).join("");
  const types = (await run(folder, ["cat-file", "--batch-check=%(objecttype)"], input))?.split("\n");
  return types && names.filter((_, index) => types[index] === "blob");
}

function showsContent(verb: string, parsed: Arguments): boolean {
  if (verb === "grep") return true;
  if (verb !== "diff" && verb !== "show" && verb !== "log") return false;
  if (hasOption(parsed, "p", "u", "U", "W", ...PATCHES.split(" "))) return true;
  return verb !== "log" && !hasOption(parsed, "s", ...SUMMARIES.split(" "));
}

/** Gives `undefined` if git failed, unless the command itself would fail alike. It ends with 1 for "no match". */
function run(folder: string, args: string[], input = ""): Promise<string | undefined> {
  const { PATH, HOME, USERPROFILE, SystemRoot } = process.env;
  const env = { PATH, HOME, USERPROFILE, SystemRoot, GIT_OPTIONAL_LOCKS: "0", GIT_NO_LAZY_FETCH: "1" };
  const settings = ["-C", folder, "-c", "core.fsmonitor=false", "-c", "diff.autoRefreshIndex=false"];
  return new Promise((resolve) => {
    const limits = { env, timeout: TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES };
    const child = execFile("git", [...settings, ...args], limits, (error, output, complaint) => {
      resolve(!error || error.code === 1 || SHOWS_NOTHING.test(complaint) ? output : undefined);
    });
    child.stdin?.on("error", () => {}).end(input);
  });
}
