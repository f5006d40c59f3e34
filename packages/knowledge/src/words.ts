const WORD = /[\p{L}\p{N}][\p{L}\p{N}\p{M}]*/gu;
/** Scripts that put no spaces between words, or as Korean does, before particles. They are matched by pairs of characters. */
const UNSPACED =
  /([\p{sc=Hangul}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]+)/u;
const FIRST_SYLLABLE = /(?<!\p{sc=Hangul})\p{sc=Hangul}(?=\p{sc=Hangul})/gu;
/** A Korean noun of one syllable, before a common particle. No pair of characters would find it. */
const SHORT_NOUN = /(?<!\p{sc=Hangul})\p{sc=Hangul}(?=(?:[은는이가을를의에와과도만로]|에서|에게|으로|부터|까지)$)/gu;
const HUMP = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/u;
const MAX_TERMS = 32;

const STOP_WORDS = new Set(
  `a about am an and any are as at be been but by can could did do does for from had has have he her his how i if in
  into is it its me my no not of on or our please s she should so t tell than that the their them then there these
  they this to was we were what when where which who why will with would you your`.split(/\s+/),
);

/** Text as every index can hold it and every query spells it. */
export function clean(text: string): string {
  return text.toWellFormed().replaceAll("\0", "").replace(/\r\n?/g, "\n").normalize("NFC");
}

export function wordsOf(text: string): string[] {
  return text.match(WORD) ?? [];
}

/** The first line of a chunk's keywords is its context. The rest is what a database's tokenizer would not find by itself. */
export function keywordsOf(text: string, context: string): string {
  const whole = `${context} ${text}`;
  return `${context}\n${[...hiddenWords(whole), ...(whole.match(FIRST_SYLLABLE) ?? [])].join(" ")}`;
}

export function contextOf({ keywords }: { keywords: string }): string {
  return keywords.split("\n", 1)[0] as string;
}

/** The parts of words, and the plain spelling of those with ligatures or full-width letters. */
function hiddenWords(text: string): string[] {
  return wordsOf(text).flatMap((word) => {
    const plain = word.normalize("NFKC");
    return [...partsOf(word), ...(plain === word ? [] : wordsOf(plain).flatMap((word) => [word, ...partsOf(word)]))];
  });
}

function partsOf(word: string): string[] {
  if (UNSPACED.test(word))
    return word.split(UNSPACED).flatMap((run) => (UNSPACED.test(run) ? pairsOf(run) : run || []));
  return HUMP.test(word) ? word.split(HUMP) : [];
}

/** What to search for. From a long message, that is its start and its end, where the question usually is. */
export function termsOf(query: string): string[] {
  const words = wordsOf(query).flatMap((word) => [word, ...hiddenWords(word), ...(word.match(SHORT_NOUN) ?? [])]);
  const terms = [...new Set(words.map((word) => word.toLowerCase()))].filter((term) => !STOP_WORDS.has(term));
  return terms.length <= MAX_TERMS ? terms : [...terms.slice(0, MAX_TERMS / 2), ...terms.slice(-MAX_TERMS / 2)];
}

function pairsOf(run: string): string[] {
  const characters = [...run];
  return characters.length === 1 ? characters : characters.slice(1).map((second, index) => characters[index] + second);
}

/** The start and the end of a text that is longer than `most`. */
export function shorten(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most / 2)}\n…\n${text.slice(-most / 2)}`.toWellFormed();
}
