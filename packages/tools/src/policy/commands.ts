import type { Command, SyntaxNode } from "unbash";
import type { Reading, Subject } from "./subject.ts";
import { matchesWildcard } from "./wildcard.ts";
import { isShell, plainScript, programName, programPositions, scriptsIn } from "./wrappers.ts";

const MAX_LENGTH = 1_000_000;
const MAX_SHELL_DEPTH = 8;
const MAX_PROGRAM_POSITIONS = 64;
/** Wrappers make us read the same text again, and nested ones multiply that. */
const MAX_CHARACTERS_READ = 8 * MAX_LENGTH;

/** Syntax that only joins or quotes words. Anything else can do more than its words say. */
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
]);

type Parser = typeof import("unbash");

interface Line {
  /** Each simple command: its words, and the text of everything that it may run. */
  commands: { words: string[]; readings: string[] }[];
  isPlain: boolean;
}

/** `withPatterns` is false when no rule has a pattern, so that the parser stays unloaded. */
export async function readCommand(target: string, withPatterns: boolean): Promise<Reading> {
  const subjects = withPatterns && target.length <= MAX_LENGTH ? subjectsOf(await import("unbash"), target) : [];
  return { subjects, grant: `command:${target}`, runsByDefault: false };
}

function subjectsOf(parser: Parser, text: string): Subject[] {
  let line: Line;
  try {
    line = parseLine(parser, text, 0, { characters: MAX_CHARACTERS_READ });
  } catch (error) {
    if (error instanceof RangeError) return [];
    throw error;
  }
  const patterns = new Map<string, string[]>();
  function wordsOf(pattern: string): string[] {
    const words = patterns.get(pattern) ?? patternWords(parser, pattern);
    patterns.set(pattern, words);
    return words;
  }
  const whole = text.trim();
  const commands = line.commands.length > 0 ? line.commands : [{ words: [], readings: [] }];
  return commands.map(({ words, readings }, index) => ({
    // Words are joined by NUL here, so that a quoted space is not taken for a gap between two words.
    is: (pattern) =>
      (pattern === whole && !pattern.includes("*")) ||
      (line.isPlain && matches(wordsOf(pattern), words.join("\0"), "\0")),
    // The whole line is a reading too, for patterns such as `curl * | sh`.
    mayBe: (pattern) =>
      readings.some((reading) => matches(wordsOf(pattern), reading, " ")) ||
      (index === 0 && matchesWildcard(pattern, whole)),
  }));
}

/** A last `*` also stands for no arguments at all. */
function matches(pattern: readonly string[], command: string, gap: string): boolean {
  if (matchesWildcard(pattern.join(gap), command)) return true;
  return pattern.at(-1) === "*" && matchesWildcard(pattern.slice(0, -1).join(gap), command);
}

/** Quotes and spacing in a pattern mean what they do in a command. */
function patternWords(parser: Parser, pattern: string): string[] {
  const [statement, ...others] = parser.parse(pattern).commands;
  const command = statement?.command;
  const isSimple =
    command?.type === "Command" && command.prefix.length + command.redirects.length + others.length === 0;
  return isSimple ? wordsIn(command) : [pattern];
}

function wordsIn({ name, args }: Command): string[] {
  return name ? [name.value, ...args.map((word) => (word.type === "Word" ? word.value : word.text))] : [];
}

/** Throws a `RangeError` for a line that is nested or wrapped past the limits. */
function parseLine(parser: Parser, text: string, depth: number, budget: { characters: number }): Line {
  if (depth > MAX_SHELL_DEPTH) throw new RangeError("Too many nested shells");
  const line: Line = { commands: [], isPlain: !text.includes("\0") };
  let isBroken = false;

  function readingsOf(words: string[], input: string[]): string[] {
    const positions = programPositions(words);
    if (positions.length > MAX_PROGRAM_POSITIONS) throw new RangeError("Too many wrappers");
    budget.characters -= positions.length * words.join(" ").length;
    if (budget.characters < 0) throw new RangeError("Too much wrapped text");
    return positions.flatMap((position) => {
      const [program = "", ...rest] = words.slice(position);
      const scripts = [...scriptsIn([program, ...rest]), ...(isShell(program) ? input : [])];
      const inner = scripts.flatMap((script) => [
        script,
        ...parseLine(parser, script, depth + 1, budget).commands.flatMap(({ readings }) => readings),
      ]);
      return [[program, ...rest].join(" "), [programName(program), ...rest].join(" "), ...inner];
    });
  }

  function add(command: Command): void {
    const words = wordsIn(command);
    const script = plainScript(words);
    if (script === undefined) {
      line.commands.push({ words, readings: readingsOf(words, standardInput(command)) });
      return;
    }
    const inner = parseLine(parser, script, depth + 1, budget);
    // The outer shell would replace a glob with a file's name, and the inner one would run that name as its script.
    line.isPlain &&= inner.isPlain && !command.args.some(({ text }) => hasBareGlob(text));
    const [shell = "", ...rest] = words;
    inner.commands[0]?.readings.push(script, words.join(" "), [programName(shell), ...rest].join(" "));
    for (const each of inner.commands) line.commands.push(each);
  }

  function visit(node: SyntaxNode): void {
    if (!PLAIN_SYNTAX.has(node.type)) line.isPlain = false;
    if (node.type === "Script" && node.errors?.length) isBroken = true;
    if (node.type === "Command") add(node);
    parser.forEachChild(node, visit);
  }

  visit(parser.parse(text));
  if (!isBroken) return line;
  // The tree of a broken line is partial, yet a shell runs what comes before the fault. Search the text as well.
  const pieces = text.split(/[;&|(){}`'"\n]/).map((piece) => piece.trim().split(/\s+/));
  return {
    commands: [...line.commands, { words: [], readings: pieces.flatMap((words) => readingsOf(words, [])) }],
    isPlain: false,
  };
}

function hasBareGlob(word: string): boolean {
  return /[*?[]/.test(word.replace(/\\.|'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*"/gs, ""));
}

function standardInput({ redirects }: Command): string[] {
  return redirects.flatMap((redirect) => {
    if (redirect.type === "HereDoc") return [redirect.body.text];
    return redirect.type === "HereString" && redirect.target ? [redirect.target.value] : [];
  });
}
