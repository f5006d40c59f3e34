/** One way to read an `@` word: a path, and with `#L10-20` some of its lines. */
export interface Mention {
  path: string;
  offset?: number;
  limit?: number;
}

const MENTION = /(?<![^\s([“‘"'，。：、])@(?:"([^"\n]+)"|“([^”“\n]+)”|((?:\\ |[^\s`])+))/g;
const CODE = /^ {0,3}(```|~~~)[\s\S]*?(?:^ {0,3}\1|$(?![\s\S]))|`[^`\n]+`/gm;
const PUNCTUATION = /[.,;:!?)\]}"'’”，。：、；！？]|(?<=['’])s$/g;
const MAX_PATH_CHARACTERS = 1024;

/** For each `@` word outside code, its readings, longest first: a sentence's punctuation may or may not be part of a name. */
export function mentionsIn(text: string): Mention[][] {
  const words = [...text.replace(CODE, " ").matchAll(MENTION)].map(([, straight, curly, bare]) => {
    if (bare === undefined) return [straight ?? curly ?? ""];
    const word = bare.slice(0, MAX_PATH_CHARACTERS).replaceAll("\\ ", " ");
    const ends = [...word.matchAll(PUNCTUATION)].map(({ index }) => index);
    // A dot or bracket with more of the name behind it is no end.
    const isEnd = (index: number): boolean =>
      /^([^\p{L}\p{N}/]*$|['’]s\W*$|[，。：、；！？,])/u.test(word.slice(index));
    return [
      word,
      ...ends
        .filter(isEnd)
        .reverse()
        .slice(0, 8)
        .map((end) => word.slice(0, end)),
    ];
  });
  return words.map((readings) => readings.filter((word) => /[^.]/.test(word)).flatMap(withLines));
}

function withLines(word: string): Mention[] {
  const [, path, first, last] = /^(.+?)(?:#L?|:)([1-9]\d{0,8})(?:-L?(\d{1,9}))?$/.exec(word) ?? [];
  if (!path) return [{ path: word }];
  return [
    { path: word },
    { path, offset: Number(first), limit: Math.max(Number(last ?? first) - Number(first), 0) + 1 },
  ];
}
