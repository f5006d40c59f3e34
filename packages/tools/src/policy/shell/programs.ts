/** What common programs do with their arguments. An option that is not listed may write or run something. */
import { basename } from "node:path";
import { find } from "./find.ts";
import { git } from "./git.ts";
import { valuesOf, type Word } from "./line.ts";
import { hasOption, parseArguments } from "./options.ts";
import { grep, ripgrep } from "./search.ts";
import type { Use } from "./use.ts";
import { filesUnder } from "./walk.ts";
import { programName } from "./wrappers.ts";

type Program = (args: Word[], isPiped: boolean) => Use;

const DIGITS = "0123456789";
const SED_ADDRESS = String.raw`(\d+|\$|/[^/\\\n[]*/)`;
const SED_PRINT = new RegExp(String.raw`^\s*${SED_ADDRESS}(,(${SED_ADDRESS}|\+\d+))?p$`);

const PROGRAMS: Record<string, Program> = {
  ls: reader(
    "1aAcCdFghilmnopqrRsStuUxX all almost-all color classify human-readable recursive reverse sort= group-directories-first",
    ["."],
  ),
  tree: reader("adfFhipsCL:I:P: dirsfirst gitignore noreport prune", ["."]),
  du: reader("abchkmsxd: max-depth= human-readable summarize apparent-size", ["."]),
  cat: reader("AbeEnstTuv number"),
  head: reader(`${DIGITS}qvn:c: lines= bytes=`),
  tail: reader(`${DIGITS}qvn:c: lines= bytes=`),
  wc: reader("clmwL lines words bytes chars"),
  nl: reader("b:n:s:v:w:"),
  cut: reader("sb:c:d:f: delimiter= fields= characters="),
  sort: reader("bdfghMnrsuVzk:t: reverse unique numeric-sort key="),
  cmp: reader("ls"),
  comm: reader("123"),
  stat: reader("Lc: format="),
  file: reader("biL brief mime mime-type"),
  realpath: reader("ems"),
  readlink: reader("efmn"),
  cd: (args) => ({
    onlyLooks: args.length === 1 && !args[0]?.glob && !args[0]?.value.startsWith("-"),
    reads: valuesOf(args),
  }),
  ...each("pwd echo true false basename dirname tr which whoami uname", () => ({ onlyLooks: true })),
  command: ([option]) => ({ onlyLooks: option?.value === "-v" }),
  date: (args) => ({ onlyLooks: args.every(({ value }) => /^(\+|-u$)/.test(value)), mentions: valuesOf(args) }),
  ...each("test [", fileTest),
  // Bash's `printf` sets variables with `-v` and `%n`.
  printf: ([format]) => ({ onlyLooks: !format?.glob && !/^-v|%/.test(format?.value.replaceAll("%s", "") ?? "") }),
  ...each("grep egrep fgrep", grep),
  rg: ripgrep,
  git,
  uniq,
  diff,
  find,
  sed,
  ...each("tee touch rm rmdir truncate", (args) => ({ onlyLooks: false, writes: operandsOf(args) })),
  ...each("cp install ln rsync", copy),
  mv: (args) => ({ ...copy(args), writes: [...operandsOf(args), ...(copy(args).writes ?? [])] }),
  ...each("dd curl wget", download),
  perl: (args) => changing(args, args.some(({ value }) => /^-[0-9lnp]*i/.test(value)) ? scriptOperands(args) : []),
  patch: (args) => changing(args, operandsOf(args).slice(0, 1)),
  tar: (args) => changing(args, /^(-?[a-zA-Z]*x|--extract)/.test(args[0]?.value ?? "") ? valuesAfter("-C", args) : []),
  unzip: (args) => changing(args, valuesAfter("-d", args)),
  // These never show what is in a file.
  ...each("mkdir chmod", () => ({ onlyLooks: false })),
};

/** These print what is in the files that they are given. */
export const SHOWS_CONTENT = /^(cat|head|tail|nl|cut|sort|[ef]?grep|rg|sed|awk|jq|strings|base64)$/;

/** `words` are a program and its arguments, with the files that each glob finds after that glob. */
export function useOf([program, ...args]: readonly Word[], isPiped = false): Use {
  const name = programName(program?.value ?? "");
  const use = Object.hasOwn(PROGRAMS, name) ? PROGRAMS[name]?.(args, isPiped) : undefined;
  if (!use) return { onlyLooks: false, mentions: valuesOf(args) };
  return { ...use, onlyLooks: use.onlyLooks && program?.value === name };
}

function each(names: string, program: Program): Record<string, Program> {
  return Object.fromEntries(names.split(" ").map((name) => [name, program]));
}

function operandsOf(args: Word[]): string[] {
  return valuesOf(parseArguments(args, "").operands);
}

/** A program that reads its operands, or without any, `otherwise`. */
function reader(known: string, otherwise: string[] = []): (args: Word[]) => Use {
  return (args) => {
    const { operands, isKnown, optionWords } = parseArguments(args, known);
    // On BSD, options end at the first operand, and what looks like a later option's value is a file.
    const mentions = isKnown ? valuesOf(args.slice(args.indexOf(operands[0] as Word))) : optionWords;
    return { onlyLooks: isKnown, reads: operands.length > 0 ? valuesOf(operands) : otherwise, mentions };
  };
}

function changing(args: Word[], writes: string[]): Use {
  return { onlyLooks: false, writes, mentions: valuesOf(args) };
}

function valuesAfter(option: string, args: Word[]): string[] {
  return valuesOf(args.filter((_, at) => args[at - 1]?.value === option));
}

/** The files after a script, whether that is given as text or as a file. */
function scriptOperands(args: Word[]): string[] {
  return operandsOf(args).slice(1);
}

/** Other tests, such as `-v`, can run what their operand holds. */
function fileTest([test, path, ...rest]: Word[]): Use {
  return {
    onlyLooks: /^-[defLrswx]$/.test(test?.value ?? "") && !path?.glob && /^\]?$/.test(valuesOf(rest).join(" ")),
  };
}

/** It writes to a second operand. */
function uniq(args: Word[]): Use {
  const [input, ...writes] = reader("cdiu count")(args).reads ?? [];
  const onlyLooks = args.slice(0, -1).every(({ value }) => /^-([cdiu]+|-count)$/.test(value));
  return { onlyLooks: onlyLooks && reader("cdiu count")(args).onlyLooks, reads: input ? [input] : [], writes };
}

function diff(args: Word[]): Use {
  const use = reader("abBiNqrsuwyU: brief recursive unified color")(args);
  return { ...use, reaches: (folder) => filesUnder(folder, use.reads ?? [], { followsLinks: true }) };
}

/** Its scripts can write files and run commands, so only those that print a range of lines count as looking. */
function sed(args: Word[]): Use {
  const parsed = parseArguments(args, "nEr quiet");
  const [script, ...files] = parsed.operands;
  const onlyPrints = !script?.glob && script?.value.split(";").every((command) => SED_PRINT.test(command));
  const paths = valuesOf(files);
  if (parsed.isKnown) return { onlyLooks: onlyPrints === true, reads: paths };
  const isInPlace = hasOption(parsed, "i", "in-place");
  return { onlyLooks: false, mentions: valuesOf(args), writes: isInPlace ? paths.filter(isNoScript) : [] };
}

function isNoScript(word: string): boolean {
  return word !== "" && !/^\/.*\/[a-z]$/.test(word);
}

/** The last operand is a file or a folder, unless `-t` names the folder. */
function copy(args: Word[]): Use {
  const parsed = parseArguments(args, "t:m: target-directory=");
  const sources = valuesOf(parsed.operands);
  const target = parsed.options.find(({ name }) => name === "t" || name === "target-directory")?.value ?? sources.pop();
  const writes = target === undefined ? [] : [target, ...sources.map((source) => `${target}/${basename(source)}`)];
  return { onlyLooks: false, writes, mentions: sources };
}

function download(args: Word[]): Use {
  const values = valuesOf(args);
  const outputs = values.flatMap((value, at) => {
    const isOutput = /^(-[a-zA-Z]*[oO]|--output(-document)?)$/.test(values[at - 1] ?? "") && !/^-|:\/\//.test(value);
    return isOutput ? value : (/^(?:of|--output(?:-document)?)=(.+)/.exec(value)?.[1] ?? []);
  });
  return { onlyLooks: false, writes: outputs, mentions: values };
}
