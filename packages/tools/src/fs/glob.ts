/**
 * The ways to read a glob. Parentheses and brackets are its syntax, but they are also in names: `app/(shop)/[...slug]`,
 * `report (1).pdf`. A path matches if any reading does.
 */
export function readingsOf(glob: string): string[] {
  // Parentheses are syntax only around alternatives. After a sign, as in `*(1)`, they may be either.
  const readings = [/(?<![\\?*+@!])\(([^()|\\]*)\)/g, /(?<!\\)\(([^()|\\]*)\)/g].map((plain) =>
    glob.replace(plain, "\\($1\\)"),
  );
  const withPlainBrackets = readings.map((reading) =>
    reading.replace(/(?<=^|[/{,])\[+[^[\]/\\]+\]+/g, (name) => name.replace(/[[\]]/g, "\\$&")),
  );
  return [...new Set([...readings, ...withPlainBrackets])];
}
