/** Splits a program's arguments into options and operands. */
import type { Word } from "./line.ts";

export interface Arguments {
  /** Names have no dashes. */
  options: { name: string; value?: string }[];
  /** The options and their values, as they were written. */
  optionWords: string[];
  operands: Word[];
  /** How many of the operands came before a `--`. */
  beforeDashes: number;
  /** Whether every option is a known one. */
  isKnown: boolean;
}

/**
 * `known` lists the options, apart by spaces. The first entry holds the letters as `getopt` takes them, with `:`
 * after each that takes a value. The others are long names, with `=` after each whose value may be the next word.
 */
export function parseArguments(words: readonly Word[], known: string): Arguments {
  const [letters = "", ...names] = known.split(" ");
  const parsed: Arguments = { options: [], optionWords: [], operands: [], beforeDashes: Infinity, isKnown: true };
  const rest = words.values();

  function nextValue(name: string): string | undefined {
    const word = rest.next().value;
    // A glob may become several words. A value that looks like an option would be one, were our list wrong.
    if (!word || word.glob || (/^-\D/.test(word.value) && name !== "e" && name !== "regexp")) parsed.isKnown = false;
    if (word) parsed.optionWords.push(word.value);
    return word?.value;
  }

  function addLong(word: string): void {
    const [name = "", ...attached] = word.slice(2).split("=");
    const takesNext = names.includes(`${name}=`);
    if (!takesNext && !names.includes(name)) parsed.isKnown = false;
    const value = attached.length > 0 ? attached.join("=") : takesNext ? nextValue(name) : undefined;
    parsed.options.push({ name, value });
  }

  function addLetters(word: string): void {
    for (let at = 1; at < word.length; at++) {
      const name = word.charAt(at);
      if (name === ":" || !letters.includes(name)) parsed.isKnown = false;
      const takesValue = letters.includes(`${name}:`);
      parsed.options.push({ name, value: takesValue ? word.slice(at + 1) || nextValue(name) : undefined });
      if (takesValue) return;
    }
  }

  for (const word of rest) {
    const { value } = word;
    if (value === "--") {
      parsed.beforeDashes = parsed.operands.length;
      for (const operand of rest) parsed.operands.push(operand);
    } else if (!value.startsWith("-") || value === "-") parsed.operands.push(word);
    else {
      parsed.optionWords.push(value);
      if (value.startsWith("--")) addLong(value);
      else addLetters(value);
    }
  }
  return parsed;
}

export function hasOption({ options }: Arguments, ...names: string[]): boolean {
  return options.some(({ name }) => names.includes(name));
}
