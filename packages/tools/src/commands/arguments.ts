/** What a person typed after a command's name, and how it goes into a shell line. */

/** A quote counts only around a whole word or a `name=` value, so that an apostrophe stays text. */
const WORD = /([\w-]+=)?(?:"((?:\\"|[^"])*)"|'([^']*)'|“([^”“]*)”)(?=\s|$)|\S+/g;

export function splitWords(typed: string): string[] {
  return [...typed.matchAll(WORD)].map(([whole, name = "", double, single, curly]) => {
    const quoted = double?.replaceAll('\\"', '"') ?? single ?? curly;
    return quoted === undefined ? whole : name + quoted;
  });
}

/** The words as the shell must be given them after `before`, so that none of them is read as code. */
export function quotedAfter(before: string, words: readonly string[]): string {
  const isPlain = (word: string): boolean => /^[\w@%+=:,./-]+$/.test(word);
  if (words.every(isPlain)) return words.join(" ");
  const quote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;
  const open = openQuote(before);
  return open
    ? `${open}${quote(words.join(" "))}${open}`
    : words.map((word) => (isPlain(word) ? word : quote(word))).join(" ");
}

/** The quotation mark that is open at the end of a shell line. Quoting starts anew inside `$(`. */
function openQuote(line: string): string | undefined {
  const open: string[] = [];
  for (let index = 0; index < line.length; index++) {
    const [character, inside] = [line[index] as string, open.at(-1)];
    if (inside === "'") {
      if (character === "'") open.pop();
    } else if (character === "\\") index++;
    else if (character === "(" && (inside !== '"' || line[index - 1] === "$")) open.push(")");
    else if (character === inside) open.pop();
    else if (character === '"' || character === "`" || (character === "'" && inside !== '"')) open.push(character);
  }
  return open.at(-1)?.match(/["']/)?.[0];
}
