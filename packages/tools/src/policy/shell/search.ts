/** Which files `grep` and `rg` read. Where their choice of files is hard to follow, this errs towards more. */
import picomatch from "picomatch";
import { valuesOf, type Word } from "./line.ts";
import { type Arguments, hasOption, parseArguments } from "./options.ts";
import type { Use } from "./use.ts";
import { type Filter, filesUnder } from "./walk.ts";

const SHARED =
  "after-context= before-context= context= max-count= regexp= count files-with-matches files-without-match fixed-strings " +
  "ignore-case invert-match line-number line-regexp no-filename with-filename no-messages null only-matching quiet text word-regexp";
const GREP = `0123456789abcEFGhHiIlLnoPqrRsvwxA:B:C:e:m: ${SHARED} color colour recursive extended-regexp perl-regexp binary-files= include= exclude= exclude-dir=`;
const RIPGREP =
  `.0abcFHiIlnNoPpqsSuUvwxA:B:C:e:g:m:M:r:t:T: ${SHARED} color= glob= type= type-not= max-columns= max-depth= max-filesize= ` +
  "replace= sort= case-sensitive smart-case column count-matches files heading no-heading hidden json multiline " +
  "multiline-dotall no-config no-ignore no-line-number pcre2 stats trim vimgrep";

/** The endings of ripgrep's commonest types. Any other type may take in any file. */
const TYPES: Record<string, string> = {
  ts: "*.{ts,tsx,cts,mts}",
  js: "*.{js,jsx,cjs,mjs,vue}",
  py: "*.{py,pyi}",
  rust: "*.rs",
  go: "*.go",
  java: "*.{java,jsp,jspx,properties}",
  md: "*.{markdown,md,mdown,mdwn,mdx,mkd,mkdn}",
};

export function grep(args: Word[]): Use {
  const parsed = parseArguments(args, GREP);
  const { onlyLooks, paths, mentions } = operandsOf(parsed, hasOption(parsed, "e", "regexp", "f", "file"));
  if (!hasOption(parsed, "r", "R", "recursive", "dereference-recursive", "d", "directories")) {
    return { onlyLooks, reads: paths, mentions };
  }
  const filters = parsed.options.flatMap(({ name, value = "" }) => {
    if (name === "include") return including(value.includes("{") ? "*" : value, "file");
    if (name !== "exclude" && name !== "exclude-dir") return [];
    return value.includes("{") ? [] : excluding(value, name === "exclude" ? "file" : "folder");
  });
  const first = parsed.options.find(({ name }) => name === "include" || name === "exclude");
  const choice = { filters, onlyIncluded: first?.name === "include", followsLinks: hasOption(parsed, "R") };
  const reads = paths.length > 0 ? paths : ["."];
  return { onlyLooks, reads, mentions, reaches: (folder) => filesUnder(folder, reads, choice) };
}

export function ripgrep(args: Word[], isPiped: boolean): Use {
  const parsed = parseArguments(args, RIPGREP);
  const { onlyLooks, paths, mentions } = operandsOf(parsed, hasOption(parsed, "e", "regexp", "f", "file", "files"));
  const reads = paths.length > 0 ? paths : ["."];
  if (hasOption(parsed, "files")) return { onlyLooks, reads };
  if (isPiped && paths.length === 0) return { onlyLooks, mentions };

  const given = (...names: string[]): string[] =>
    parsed.options.filter(({ name }) => names.includes(name)).map(({ value = "" }) => value);
  const filters = [
    ...given("t", "type").map((type) => including(Object.hasOwn(TYPES, type) ? (TYPES[type] as string) : "*", "file")),
    ...given("g", "glob").flatMap((glob) => (glob.startsWith("!") ? excluding(glob.slice(1)) : including(glob))),
  ];
  const unrestricted = given("u", "unrestricted").length;
  const choice = {
    filters,
    onlyIncluded: filters.some(({ includes }) => includes),
    skipsHidden: unrestricted < 2 && !hasOption(parsed, ".", "hidden"),
    skipsIgnored: unrestricted < 1 && !parsed.options.some(({ name }) => name.startsWith("no-ignore")),
  };
  return { onlyLooks, reads, mentions, reaches: (folder) => filesUnder(folder, reads, choice) };
}

function operandsOf(
  { operands, isKnown, optionWords }: Arguments,
  hasPattern: boolean,
): { onlyLooks: boolean; paths: string[]; mentions: string[] } {
  // If the pattern is a glob, there is no telling which of its files would be searched.
  const isClear = isKnown && (hasPattern || !operands[0]?.glob);
  return {
    onlyLooks: isClear,
    paths: valuesOf(operands.slice(hasPattern ? 0 : 1)),
    mentions: isClear ? [] : [...optionWords, ...valuesOf(operands)],
  };
}

/** A glob on a name, with so few wildcards that it is quick to match and means the same to every program. */
function nameTest(glob: string): Filter["matches"] | undefined {
  const isSimple = /^[\w.*?-]*(\{[\w.-]+(,[\w.-]+)+\})?$/.test(glob) && glob !== "" && glob.split("*").length <= 3;
  return isSimple ? picomatch(glob, { dot: true, flags: "s" }) : undefined;
}

export function including(glob: string, only?: Filter["only"]): Filter {
  const name = glob.includes("{") && /\{[^}]*\//.test(glob) ? "*" : glob.slice(glob.lastIndexOf("/") + 1);
  return { includes: true, only, matches: nameTest(name) ?? (() => true) };
}

function excluding(glob: string, only?: Filter["only"]): Filter[] {
  const matches = nameTest(only ? glob : glob.replace(/^\*\*\//, ""));
  return matches ? [{ includes: false, only, matches }] : [];
}
