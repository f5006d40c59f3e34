/** Fills a command's text in, by the rules of the agent that it was written for. It reads and runs nothing. */
import { dirname } from "node:path";
import { quotedAfter, splitWords } from "./arguments.ts";
import type { Template } from "./read.ts";

export type Syntax = "claude" | "codex" | "opencode" | "pi" | "gemini" | "plain";

/** Text as it stands, a shell line whose output goes here, or a file whose content does. */
export type Piece = { kind: "text" | "shell" | "file"; text: string };

interface Call {
  name: string;
  path: string;
  cwd: string;
  /** All that follows the name. */
  typed: string;
}

type Filling = Call & { words: string[]; template: Template };

/** A placeholder's text, and the words that it stands for in a shell line. `isFixed` is set if it is no argument. */
type Value = { text: string; words: string[]; isFixed?: true };

interface Rules {
  placeholder: RegExp;
  /** Nothing leaves the placeholder as it is. */
  value(match: RegExpExecArray, filling: Filling): Value | undefined;
  /** What is added when there are arguments and no placeholder took any. */
  appended(call: Call): string;
  split?(body: string): Piece[];
}

const wordsOf = (words: string[]): Value => ({ text: words.join(" "), words });
const wordOf = (word: string | undefined): Value | undefined => (word === undefined ? undefined : wordsOf([word]));
const asTyped = ({ typed, words }: Filling): Value => ({ text: typed, words });
const asItIs = ({ typed }: Call): string => typed;

const RULES: Record<Syntax, Rules> = {
  claude: {
    placeholder:
      /\\\$(?=\d|ARGUMENTS)|\$ARGUMENTS\[(\d+)\]|\$(\d+)(?!\w)|\$ARGUMENTS|\$\{CLAUDE_(SKILL|PROJECT)_DIR\}|\$([A-Za-z_]\w*)/g,
    value([whole, indexed, short, folder, name], filling) {
      const { words, template, path, cwd } = filling;
      if (whole === "\\$") return { text: "$", words: [], isFixed: true };
      if (folder) return { ...wordsOf([folder === "SKILL" ? dirname(path) : cwd]), isFixed: true };
      if (whole === "$ARGUMENTS") return asTyped(filling);
      if (name === undefined) return wordOf(words[Number(indexed ?? short)]);
      const index = template.argumentNames.indexOf(name);
      return index < 0 ? undefined : wordsOf(words.slice(index, index + 1));
    },
    appended: ({ typed }) => `ARGUMENTS: ${typed}`,
    split: (body) => splitAt(body, /(?<!\S)!`([^`]+)`|^```!\s*\n([\s\S]*?)\n```/gm),
  },
  codex: {
    placeholder: /\$\$|\$([1-9])|\$([A-Z][A-Z0-9_]*)/g,
    value([, index, name], { words }) {
      if (index) return wordsOf(words.slice(Number(index) - 1, Number(index)));
      if (name === "ARGUMENTS") return wordsOf(words);
      return name ? wordOf(words.findLast((word) => word.startsWith(`${name}=`))?.slice(name.length + 1)) : undefined;
    },
    appended: asItIs,
  },
  opencode: {
    placeholder: /\$(\d+)|\$ARGUMENTS/g,
    value([, index], filling) {
      if (index === undefined) return asTyped(filling);
      // The highest one takes all the words that are left.
      const isLast = [...filling.template.body.matchAll(/\$(\d+)/g)].every(
        ([, other]) => Number(other) <= Number(index),
      );
      return wordsOf(
        Number(index) === 0 ? [] : filling.words.slice(Number(index) - 1, isLast ? undefined : Number(index)),
      );
    },
    appended: asItIs,
    split: (body) => splitAt(body, /!`([^`]+)`/g),
  },
  pi: {
    placeholder: /\$\{(\d+|@|ARGUMENTS):-([^{}]*)\}|\$(?:\{@:|@\[)(\d+)(?::(\d*))?[}\]]|\$(\d+|@|ARGUMENTS)/g,
    value([, optional, fallback = "", from, count, plain], { words }) {
      const which = optional ?? plain;
      const start = Math.max(Number(from) - 1, 0);
      if (which === undefined) return wordsOf(words.slice(start, count ? start + Number(count) : undefined));
      const chosen = /\d/.test(which) ? words.slice(Number(which) - 1, Number(which)) : words;
      return wordsOf(chosen.join("") ? chosen : [fallback]);
    },
    appended: asItIs,
  },
  gemini: {
    placeholder: /\{\{args\}\}/g,
    value: (_, { typed }) => ({ text: typed, words: typed ? [typed] : [] }),
    appended: ({ name, typed }) => `/${name} ${typed}`,
    split: splitAtBraces,
  },
  plain: { placeholder: /\$ARGUMENTS/g, value: (_, filling) => asTyped(filling), appended: asItIs },
};

/** The text is split before it is filled in, so that an argument never becomes a shell line. */
export function fillIn(template: Template, syntax: Syntax, call: Call): Piece[] {
  const rules = RULES[syntax];
  const filling = { ...call, template, words: splitWords(call.typed) };
  let isTaken = false;
  const pieces = (rules.split?.(template.body) ?? [{ kind: "text", text: template.body }]).map(({ kind, text }) => {
    let [filled, end] = ["", 0];
    for (const match of text.matchAll(rules.placeholder)) {
      const value = rules.value(match, filling);
      if (!value) continue;
      isTaken ||= !value.isFixed;
      filled += text.slice(end, match.index);
      filled += kind === "shell" && value.words.length > 0 ? quotedAfter(filled, value.words) : value.text;
      end = match.index + match[0].length;
    }
    return { kind, text: filled + text.slice(end) };
  });
  return isTaken || !call.typed ? pieces : [...pieces, { kind: "text", text: `\n\n${rules.appended(call)}` }];
}

function splitAt(body: string, shell: RegExp): Piece[] {
  const pieces: Piece[] = [];
  let end = 0;
  for (const match of body.matchAll(shell)) {
    pieces.push(
      { kind: "text", text: body.slice(end, match.index) },
      { kind: "shell", text: match[1] ?? match[2] ?? "" },
    );
    end = match.index + match[0].length;
  }
  return [...pieces, { kind: "text", text: body.slice(end) }];
}

/** `!{…}` and `@{…}` end at their matching brace. One that never ends is text. */
function splitAtBraces(body: string): Piece[] {
  const pieces: Piece[] = [];
  let [end, start, depth] = [0, 0, 0];
  for (const { 0: mark, index } of body.matchAll(/[!@]?\{|\}/g)) {
    if (depth === 0 && mark.length === 1) continue;
    if (depth === 0) start = index;
    depth += mark === "}" ? -1 : 1;
    if (depth > 0) continue;
    const kind = body[start] === "!" ? "shell" : "file";
    pieces.push({ kind: "text", text: body.slice(end, start) }, { kind, text: body.slice(start + 2, index).trim() });
    end = index + 1;
  }
  return [...pieces, { kind: "text", text: body.slice(end) }];
}
