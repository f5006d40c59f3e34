/** Each pattern is bounded, so that time grows with the text alone, and is narrow enough to leave code and figures be. */

export interface Detector {
  pattern: RegExp;
  /** How much of a match is real, from its start. 0 for a false alarm. */
  extent?(match: string): number;
}

export type PiiKind = "email" | "phone" | "card" | "iban" | "api-key";

/** Not inside a word or number, though it may follow an escape such as `\n` in JSON, or the `+` of a diff. */
const START = String.raw`(?:(?<![\w+]|\d[.-])|(?<=\\[nrt]|(?:^|\n)\+))`;
const END = String.raw`(?!\w|[.-]\d)`;
/** Text that is pasted from a page or a statement has no-break spaces and typographic dashes. */
const SPACES = String.raw` \u00a0\u2009\u202f`;
const DASHES = String.raw`\-\u2010-\u2013`;
const GAP = `[${SPACES}${DASHES}.]`;

const PHONES = [
  String.raw`\+[1-9]\d{0,2}(?:${GAP}?\(\d{1,4}\))?(?:(?:${GAP}|\/)?\d{1,5}){2,6}`,
  // Any form, bare digits too, after a word that says what it is.
  String.raw`(?=[\d(])(?<=(?:phone|(?<![a-z])(?:tel|telefone?|mobile|fax|whatsapp))(?:[ _]?(?:number|no))?(?: is)?[\s"'\\.:=#]{1,6})\(?\d(?:(?:${GAP}|[()/]){0,2}\d){8,14}`,
  // North American, which needs its separators to be told from any other ten digits.
  String.raw`(?:1[ .-])?(?:\([2-9]\d\d\)${GAP}?[2-9]\d\d${GAP}?|[2-9]\d\d[${DASHES}.][2-9]\d\d[${DASHES}.])\d{4}`,
  // National forms with a trunk zero: 020 7946 0958, 07700 900123 and 01 23 45 67 89.
  String.raw`(?<!\d )(?:0[1-9]\d{1,2}[ -]\d{3,4}[ -]\d{4}|0[1-9]\d{3} \d{6}|0[1-9](?:[ .]\d\d){4})(?! \d)`,
];

const KEYS = [
  String.raw`sk-(?:ant-|proj-|or-|lf-|svcacct-)?[\w-]{20,300}`,
  String.raw`[sr]k_(?:live|test)_\w{16,200}`,
  String.raw`(?:gh[pousr]|gsk|hf|npm|r8|shpat|whsec|dop_v1)_[A-Za-z\d]{30,200}|github_pat_\w{60,200}`,
  String.raw`(?:glpat|GOCSPX|pplx|pypi(?=-AgE)|tvly|xai|xapp|xox[abprs])-[\w-]{20,300}`,
  String.raw`SG\.[\w-]{22}\.[\w-]{43}|ya29\.[\w.-]{40,2000}`,
  String.raw`(?=[\w/+]{40})(?<=(?:secret_access_key|SECRET_ACCESS_KEY|[sS]ecretAccessKey)[\s"'\\:=]{1,8})[\w/+]{40}`,
  String.raw`AIza[\w-]{35}`,
  "(?:AKIA|ASIA)[A-Z0-9]{16}",
  String.raw`eyJ[\w-]{10,2000}\.eyJ[\w-]{10,8000}\.[\w-]{20,2000}`,
];
const PRIVATE_KEY =
  "-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[^-]|-(?!-)){40,10000}(?:-{5,6}END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?";

/** Visa, Mastercard, American Express, Discover, JCB, Diners Club and UnionPay, each at its own lengths. */
const ISSUED = /^(?:4\d{15}(?:\d{3})?|(?:5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12})$/;

/** Without the scripts that are written with no spaces, or an address would run on into the sentence around it. */
const LETTER = String.raw`\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\p{M}`;
const LOCAL = String.raw`[${LETTER}\d_.%+\-]`;

/** In lower case, only a country's exact length tells an IBAN from an identifier. These are Europe's larger ones. */
const IBAN_LENGTHS: Record<string, number> = {
  ...{ at: 20, be: 16, ch: 21, cz: 24, de: 22, dk: 18, es: 24, fi: 18, fr: 27, gb: 22, gr: 27 },
  ...{ hu: 28, ie: 22, it: 27, lt: 20, lu: 20, nl: 18, no: 15, pl: 28, pt: 25, ro: 24, se: 24 },
};
const ibanAfter = (country: string, character: string): string =>
  String.raw`(?:${country})\d\d(?:[${SPACES}\-]?${character}{4}){2,7}(?:[${SPACES}\-]?${character}{1,3})?`;

/** In the order that they are applied: a key or an IBAN may hold what looks like a card. */
export const PII: Record<PiiKind, Detector> = {
  "api-key": {
    pattern: new RegExp(`${START}(?:${KEYS.join("|")})|${PRIVATE_KEY}`, "g"),
    // Names such as sk-learn-model-selection-guide have neither digits nor capitals.
    extent: (match) => (/[\dA-Z]/.test(match) ? match.length : 0),
  },
  email: {
    pattern: new RegExp(
      // `a@b.matmul(c)` is code, but a remark in brackets may follow an address.
      String.raw`(?<!${LOCAL})(?:[A-Za-z]['’])?${LOCAL}{1,64}(?:@|%40)(?:[${LETTER}\d\-]{1,63}\.){1,8}(?:(?:com|org|net|edu|gov)(?=\()|[${LETTER}]{2,24}(?![${LETTER}\d(]|_\w))`,
      "gu",
    ),
    extent: (match) =>
      /^git@|@\d+(?:\.\d+)?x\.|(?:@|%40)v?\d+\.\d+\.|\.(?:png|jpe?g|svg|gif|webp|[cm]?js|tsx?|json|css|tgz)$/i.test(
        match,
      )
        ? 0
        : match.length,
  },
  iban: {
    pattern: new RegExp(
      String.raw`${START}(?:${ibanAfter("[A-Z]{2}", "[A-Z0-9]")}|${ibanAfter(Object.keys(IBAN_LENGTHS).join("|"), "[a-z0-9]")})(?!\w)`,
      "g",
    ),
    extent: (match) => longestPrefix(match, isIban),
  },
  card: {
    pattern: new RegExp(
      String.raw`${START}(?:[2-6]\d{13,18}|[2-6]\d{3}(${GAP}|  | - )(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))${END}`,
      "g",
    ),
    extent: (match) => (ISSUED.test(digitsOf(match)) && passesLuhn(digitsOf(match)) ? match.length : 0),
  },
  phone: {
    pattern: new RegExp(`${START}(?:${PHONES.join("|")})${END}`, "gi"),
    // A signed decimal, such as +37.7749295, is no phone number.
    extent: (match) =>
      /^\+\d+\.\d+$/.test(match) ? 0 : longestPrefix(match, (text) => /^\d{9,15}$/.test(digitsOf(text))),
  },
};

/** A pattern that allows spaces may run on into the next word, so drop groups from the end until the rest is valid. */
function longestPrefix(match: string, isValid: (text: string) => boolean): number {
  const ends = [...match.matchAll(/\s|$/g)].map(({ index }) => index);
  return ends.findLast((end) => isValid(match.slice(0, end))) ?? 0;
}

function digitsOf(text: string): string {
  return text.replace(/\D/g, "");
}

function passesLuhn(digits: string): boolean {
  const weighted = [...digits].reverse().map((digit, index) => Number(digit) * (1 + (index % 2)));
  return weighted.reduce((sum, value) => sum + (value > 9 ? value - 9 : value), 0) % 10 === 0;
}

function isIban(text: string): boolean {
  const compact = text.replace(/\W/g, "").toUpperCase();
  if (/^[a-z]/.test(text) && IBAN_LENGTHS[text.slice(0, 2)] !== compact.length) return false;
  const digits = (compact.slice(4) + compact.slice(0, 4)).replace(/[A-Z]/g, (letter) =>
    String(Number.parseInt(letter, 36)),
  );
  // Upper-case hexadecimal passes the checksum one time in 97.
  const isHex = /^[\dA-F]+$/.test(text) && !/^(?:AD|AE|BA|BE|DE|EE)/.test(text);
  return compact.length >= 15 && compact.length <= 33 && !isHex && BigInt(digits) % 97n === 1n;
}
