/** Matches patterns against the commands of a line. */
import type { Subject } from "../subject.ts";
import { matchesWildcard } from "../wildcard.ts";
import { type Line, patternWords, type SimpleCommand, valuesOf, type Word } from "./line.ts";
import { programName, runsOtherPrograms } from "./wrappers.ts";

/** With more places than this at which the rest of a pattern could start, it is taken to match. */
const MAX_POSITIONS = 64;

/** A longer word after one dash is more likely a long option, as in `find -delete`. */
const SHORT_OPTIONS = /^-[a-zA-Z]{1,4}$/;

/** Their first argument says what runs, so no suggestion leaves it open. */
const RUNS_ANYTHING = /^(git|npm|pnpm|yarn|bun|deno|node|python[\d.]*|ruby|perl|php|uv|cargo|go|docker|make|ssh|gh)$/;
const TAKES_A_NAME = new Set(["run", "exec", "compose", "-m"]);

/** One subject for each of the line's commands, in their order. */
export function subjectsOf(line: Line, text: string): Subject[] {
  const patterns = new Map<string, string[]>();
  function wordsOf(pattern: string): string[] {
    const words = patterns.get(pattern) ?? patternWords(pattern);
    patterns.set(pattern, words);
    return words;
  }
  const whole = text.trim();
  const commands: SimpleCommand[] = line.commands.length > 0 ? line.commands : [{ words: [], runs: [], scripts: [] }];
  return commands.map(({ words, runs, scripts }, index) => ({
    // Words are joined by NUL here, so that a quoted space is not taken for a gap between two words.
    is: (pattern) =>
      (pattern === whole && !pattern.includes("*")) ||
      (line.isPlain && matches(wordsOf(pattern), valuesOf(words), "\0")),
    // Whole scripts count too, for patterns such as `curl * | sh`.
    mayBe: (pattern) =>
      runs.some((run) => mayRun(wordsOf(pattern), run)) ||
      scripts.some((script) => matches(wordsOf(pattern), [script], " ")) ||
      (index === 0 && matchesWildcard(pattern, whole)),
    suggestions: () => suggestionsFor(valuesOf(words)),
  }));
}

/** A last `*` also stands for no arguments at all. */
function matches(pattern: readonly string[], words: readonly string[], gap: string): boolean {
  const command = words.join(gap);
  if (matchesWildcard(pattern.join(gap), command)) return true;
  return pattern.at(-1) === "*" && matchesWildcard(pattern.slice(0, -1).join(gap), command);
}

/** Also with a path before the program, options before each verb, and an option of the pattern's further on. */
function mayRun(pattern: readonly string[], words: readonly Word[]): boolean {
  const [program, ...rest] = words;
  if (!program) return false;
  const name = { value: programName(program.value), glob: program.glob && programName(program.glob) };
  if ([program, name].some(({ value }) => matches(pattern, [value, ...valuesOf(rest)], " "))) return true;
  const [wanted = "", ...others] = pattern;
  if (![program, name].some((word) => matchesWildcard(wanted, word.value) || mayBecome(word, wanted))) return false;

  let positions = [0];
  for (const [index, expected] of others.entries()) {
    if (positions.length === 0) return false;
    if (isOpenEnded(others.slice(index)) && hasLetters(rest.slice(positions[0]), others.slice(index, -1))) return true;
    positions = expected.startsWith("-") ? allFrom(positions, rest) : pastOptions(positions, rest);
    if (expected.includes("*")) {
      const tail = others.slice(index);
      return positions.length > MAX_POSITIONS || positions.some((at) => matches(tail, valuesOf(rest.slice(at)), " "));
    }
    positions = positions.filter((at) => rest[at] && mayBecome(rest[at], expected)).map((at) => at + 1);
  }
  return positions.includes(rest.length);
}

/** Whether all that is left of a pattern is short options and a last `*`, as in `-rf *`. */
function isOpenEnded(pattern: readonly string[]): boolean {
  return pattern.length > 1 && pattern.at(-1) === "*" && pattern.slice(0, -1).every((word) => SHORT_OPTIONS.test(word));
}

/** `-rf` is also written `-fr`, `-r -f` and `-rfv`. */
function hasLetters(words: readonly Word[], options: readonly string[]): boolean {
  const given = valuesOf(words)
    .filter((word) => SHORT_OPTIONS.test(word))
    .join("");
  return [...options.join("")].every((letter) => given.includes(letter));
}

function mayBecome({ value, glob }: Word, expected: string): boolean {
  return value === expected || (glob !== undefined && !expected.startsWith("-") && matchesWildcard(glob, expected));
}

function allFrom([first = 0]: readonly number[], words: readonly Word[]): number[] {
  return Array.from({ length: words.length + 1 - first }, (_, offset) => first + offset);
}

/** Which options take a value is not known, so each is skipped both with and without the next word. */
function pastOptions(positions: readonly number[], words: readonly Word[]): number[] {
  const reached = new Set(positions);
  for (const at of reached) {
    const value = words[at]?.value ?? "";
    if (/^[-+]/.test(value)) reached.add(at + 1);
    if (/^-(?!-no-|-[^=]*=)/.test(value) && at + 1 < words.length) reached.add(at + 2);
  }
  return [...reached].sort((first, second) => first - second);
}

function suggestionsFor([program = "", verb = "", name = ""]: readonly string[]): string[] {
  const isSimple = (word: string): boolean => /^[\w.@][\w:./@-]*$/.test(word);
  if (!isSimple(program) || runsOtherPrograms(program) || programName(program) === "rm") return [];
  if (TAKES_A_NAME.has(verb)) return isSimple(name) ? [`${program} ${verb} ${name} *`] : [];
  if (RUNS_ANYTHING.test(programName(program))) return isSimple(verb) ? [`${program} ${verb} *`] : [];
  return [...(/^[a-z][a-z-]+$/.test(verb) ? [`${program} ${verb} *`] : []), `${program} *`];
}
