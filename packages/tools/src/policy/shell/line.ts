/** Parses a command line into the commands that it may run. */
import { type Command, forEachChild, type ParsedScript, parse, type Redirect, type SyntaxNode } from "unbash";
import { isShell, plainScript, programPositions, scriptsIn } from "./wrappers.ts";

const MAX_LENGTH = 1_000_000;
const MAX_SHELL_DEPTH = 8;
const MAX_PROGRAM_POSITIONS = 64;
const MAX_BRACE_CHARACTERS = 200_000;
/** Wrappers make us read the same text again, and nested ones multiply that. */
const MAX_CHARACTERS_READ = 8 * MAX_LENGTH;

/** Syntax that only joins or quotes words. Anything else can do more than its words say. Redirects are judged apart. */
const PLAIN_SYNTAX = new Set<SyntaxNode["type"]>([
  "Script",
  "Statement",
  "AndOr",
  "Pipeline",
  "Subshell",
  "BraceGroup",
  "CompoundList",
  "Command",
  "Word",
  "Literal",
  "Glob",
  "SingleQuoted",
  "DoubleQuoted",
  "Redirected",
  "Redirect",
  "FileDescriptor",
]);

export interface Word {
  /** Without its quotes. */
  value: string;
  /** Set if the shell may replace it with files' names: a pattern for `matchesWildcard` that takes in all of those. */
  glob?: string;
  /** Set if the shell makes several words of it, as of `a.{b,c}`. */
  hasBraces?: boolean;
}

export interface SimpleCommand {
  words: Word[];
  /** Everything that it may run: itself, and what it wraps. */
  runs: Word[][];
  /** The scripts that it gives to another shell. */
  scripts: string[];
  /** Whether its input is the output of the command before it. */
  isPiped?: boolean;
}

export interface FileRedirect {
  effect: "read" | "write";
  word: Word;
  appends: boolean;
}

export interface Line {
  commands: SimpleCommand[];
  redirects: FileRedirect[];
  /** The words that it puts in variables, as `for f in a b` does. Any of them may be a file that is then read. */
  stored: Word[];
  /** Whether the commands' words are all that it does. */
  isPlain: boolean;
  /** Whether its first command ends, in the line's own shell, before any other starts. */
  startsAlone: boolean;
}

interface Budget {
  characters: number;
}

/** Gives `undefined` for a line that is long, nested or wrapped past the limits. */
export function readLine(text: string): Line | undefined {
  try {
    return text.length > MAX_LENGTH ? undefined : parseLine(text, 0, { characters: MAX_CHARACTERS_READ });
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/** Quotes and spacing in a pattern mean what they do in a command. */
export function patternWords(pattern: string): string[] {
  const [statement, ...others] = parse(pattern).commands;
  const command = statement?.command;
  const isSimple =
    command?.type === "Command" && command.prefix.length + command.redirects.length + others.length === 0;
  return isSimple ? valuesOf(wordsIn(command)) : [pattern];
}

export function valuesOf(words: readonly Word[]): string[] {
  return words.map(({ value }) => value);
}

function parseLine(text: string, depth: number, budget: Budget): Line {
  const line = parseAsWritten(text, depth, budget);
  if (!/[^ \t]\\\n/.test(text)) return line;
  // Bash joins continued lines before it splits them into words, so `$\` and a quote on the next line make `$'`.
  const joined = parseAsWritten(text.replaceAll("\\\n", ""), depth, budget);
  return {
    commands: [...line.commands, ...joined.commands],
    redirects: [...line.redirects, ...joined.redirects],
    stored: [...line.stored, ...joined.stored],
    isPlain: false,
    startsAlone: false,
  };
}

function parseAsWritten(text: string, depth: number, budget: Budget): Line {
  budget.characters -= text.length;
  if (depth > MAX_SHELL_DEPTH || budget.characters < 0) throw new RangeError("Too many nested shells");
  const script = parse(text);
  const line: Line = {
    commands: [],
    redirects: [],
    stored: [],
    isPlain: !text.includes("\0"),
    startsAlone: startsAlone(script),
  };
  /** What the commands before it in a pipeline say, which is a script if they print it into a shell. */
  const piped = new Map<SyntaxNode, SyntaxNode>();
  let isBroken = false;

  function nested(inner: string): Line {
    const parsed = parseLine(inner, depth + 1, budget);
    for (const redirect of parsed.redirects) line.redirects.push(redirect);
    for (const word of parsed.stored) line.stored.push(word);
    return parsed;
  }

  function commandOf(words: Word[], input: () => string[] = () => []): SimpleCommand {
    const values = valuesOf(words);
    const positions = programPositions(values);
    if (positions.length > MAX_PROGRAM_POSITIONS) throw new RangeError("Too many wrappers");
    budget.characters -= positions.length * values.join(" ").length;
    if (budget.characters < 0) throw new RangeError("Too much wrapped text");
    const scripts = positions.flatMap((at) => [
      ...scriptsIn(values.slice(at)),
      ...(isShell(values[at] ?? "") ? input() : []),
    ]);
    const inner = scripts.flatMap((each) => nested(each).commands);
    return {
      words,
      runs: [...positions.map((at) => words.slice(at)), ...inner.flatMap(({ runs }) => runs)],
      scripts: [...scripts, ...inner.flatMap((command) => command.scripts)],
    };
  }

  function add(command: Command): void {
    const words = wordsIn(command);
    // In dash, `a &>/dev/null b` starts `a` and then runs `b`.
    const lastWord = command.args.at(-1) ?? command.name;
    if (command.redirects.some(({ operator, pos }) => operator.startsWith("&") && pos < (lastWord?.pos ?? 0))) {
      line.isPlain = false;
    }
    const inner = plainScript(valuesOf(words));
    if (inner === undefined) {
      const simple = commandOf(words, () => standardInput(command, piped.get(command)));
      if (words.some(({ hasBraces }) => hasBraces))
        simple.runs = simple.runs.concat(commandOf(expandBraces(words)).runs);
      const isPiped = piped.has(command) && !command.redirects.some(({ operator }) => operator.startsWith("<"));
      line.commands.push({ ...simple, isPiped });
      line.isPlain &&= words[0]?.glob === undefined;
      return;
    }
    const parsed = nested(inner);
    // The outer shell would replace a glob with a file's name, and the inner one would run that name as its script.
    line.isPlain &&= parsed.isPlain && words.every(({ glob }) => glob === undefined);
    if (line.commands.length === 0) line.startsAlone &&= parsed.startsAlone && isOnlyCommand(script, command);
    const [first = { words: [], runs: [], scripts: [] }, ...others] = parsed.commands;
    line.commands.push({ ...first, runs: [...first.runs, words], scripts: [...first.scripts, inner] });
    for (const each of others) line.commands.push(each);
  }

  function visit(node: SyntaxNode): void {
    if (!PLAIN_SYNTAX.has(node.type)) line.isPlain = false;
    if (node.type === "Script" && node.errors?.length) isBroken = true;
    if (node.type === "Pipeline") {
      for (const [index, next] of node.commands.slice(1).entries()) piped.set(next, node.commands[index] as SyntaxNode);
    }
    if (node.type === "Command") add(node);
    for (const word of storedBy(node)) line.stored.push(wordOf(word));
    if (node.type === "Redirect" && !isHarmless(node)) {
      line.isPlain = false;
      const effect = node.operator === "<" || node.operator === "<&" ? "read" : "write";
      if (node.target && !/^(\d+-?|-|\/dev\/null)$/.test(node.target.value)) {
        line.redirects.push({ effect, word: wordOf(node.target), appends: node.operator.endsWith(">>") });
      }
    }
    forEachChild(node, visit);
  }

  visit(script);
  if (!isBroken) return line;
  // The tree of a broken line is partial, yet a shell runs what comes before the fault. Search the text as well.
  const pieces = text.split(/[;&|(){}`'"\n]/).map((piece) => piece.trim().split(/\s+/));
  const guessed = pieces.map((values) => commandOf(values.map((value) => ({ value }))));
  const rest = {
    words: [],
    runs: guessed.flatMap(({ runs }) => runs),
    scripts: guessed.flatMap(({ scripts }) => scripts),
  };
  return { ...line, commands: [...line.commands, rest], isPlain: false, startsAlone: false };
}

/** `2>&1`, `>/dev/null` and their kin touch no file. Descriptors above 2 may be the agent's own channels. */
function isHarmless({ operator, descriptor, target }: Redirect): boolean {
  if (descriptor && (descriptor.type !== "FileDescriptor" || descriptor.value > 2)) return false;
  if (operator === ">&") return target?.text === "1" || target?.text === "2";
  if (operator === "<&" || operator === "<>") return false;
  return target?.value === "/dev/null";
}

function startsAlone({ commands: [first] }: ParsedScript): boolean {
  const command = first?.command.type === "AndOr" ? first.command.commands[0] : first?.command;
  return !first?.background && command?.type === "Command";
}

function isOnlyCommand({ commands }: ParsedScript, command: Command): boolean {
  return commands.length === 1 && commands[0]?.command === command;
}

function wordsIn({ name, args }: Command): Word[] {
  return (name ? [name, ...args] : []).map((word) => {
    if (word.type !== "Word") return { value: word.text };
    return { ...wordOf(word), hasBraces: word.parts?.some(({ type }) => type === "BraceExpansion") };
  });
}

function wordOf({ text, value }: { text: string; value: string }): Word {
  const bare = text.replace(/\\.|'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*"/gs, "");
  if (!/[*?]/.test(bare) && !(bare.includes("[") && bare.includes("]"))) return { value };
  const segments = value.split("/").map((segment) => {
    const [open, close] = [segment.indexOf("["), segment.lastIndexOf("]")];
    return open >= 0 && close > open ? `${segment.slice(0, open)}?${segment.slice(close + 1)}` : segment;
  });
  // `**` is kept only where it was written, since some shells take it for any number of folders.
  return { value, glob: segments.join("/").replace(/[*?]+/g, (run) => (run.includes("**") ? "**" : "*")) };
}

/** `{rm,x}` and `a.{b,c}` are two words each to Bash. */
function expandBraces(words: readonly Word[]): Word[] {
  let characters = 0;
  const expand = (value: string): string[] => {
    const [group, choices] = /\{([^{}]*)\}/.exec(value) ?? [];
    if (!group || choices === undefined) return [value];
    return choices.split(choices.includes(",") ? "," : "..").flatMap((choice) => {
      characters += value.length;
      if (characters > MAX_BRACE_CHARACTERS) throw new RangeError("Too many braces");
      return expand(value.replace(group, () => choice));
    });
  };
  return words.flatMap((word) =>
    word.hasBraces
      ? expand(word.value)
          .filter(Boolean)
          .map((value) => wordOf({ text: value, value }))
      : word,
  );
}

/** An assignment before a command is left out: that is a setting for the program. */
function storedBy(node: SyntaxNode): readonly { text: string; value: string }[] {
  if (node.type === "For") return node.wordlist ?? [];
  if (node.type !== "Command" || node.name) return [];
  return node.prefix.flatMap((each) => (each.type === "Assignment" && each.value.type === "Word" ? each.value : []));
}

function standardInput({ redirects }: Command, source: SyntaxNode | undefined): string[] {
  const given = redirects.flatMap((redirect) => {
    if (redirect.type === "HereDoc") return [redirect.body.text];
    return redirect.type === "HereString" && redirect.target ? [redirect.target.value] : [];
  });
  if (source?.type !== "Command") return given;
  const printed = valuesOf(wordsIn(source).slice(1));
  return [...given, printed.join(" "), ...printed, ...standardInput(source, undefined)];
}
