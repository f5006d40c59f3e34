/** What stands where a secret, or erased text, was. */
export const REDACTED = "[redacted]";

const SECRET_NAME =
  /(KEY|TOKEN|SECRET|PASSW(OR)?D|CREDENTIAL|HEADER|COOKIE)S?(?![a-z])|(^|[_-])(AUTH(ORIZATION|ENTICATION)?|PASS(PHRASE)?|SIG(NATURE)?)([_-]|$)|_PWD$/i;
const PASSWORD_IN_URL = /^[a-z][\w+.-]*:\/\/[^\s/:@]*:([^\s/@]+)@/i;

const CREDENTIAL_SHAPES = [
  /(?<=\b(?:Bearer|Basic) )[\w.~+/=-]{12,}/g,
  /(?<=(?:api[-_]?key|token|secret|password)["']?[=:] ?["']?)[\w.~+/=-]{8,}/gi,
  /(?<=:\/\/[^\s/:@]{0,256}:)[^\s/@]+(?=@)/g,
  /\b(?:sk-|gh[pousr]_|AIza|eyJ)[\w.-]{12,}/g,
];

/** Whether a variable or header of this name is taken to hold a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** The secrets among some variables: the values of those named like one, and the passwords in URLs. */
export function secretsIn(variables: Record<string, string | undefined>): string[] {
  return Object.entries(variables)
    .map(([name, value = ""]) => PASSWORD_IN_URL.exec(value)?.[1] ?? (isSecretName(name) ? withoutScheme(value) : ""))
    .filter(isDistinctive);
}

/** Whether a value can be hidden without spoiling ordinary text, as a switch, a number, a path or a word would. */
export function isDistinctive(value: string): boolean {
  return value.length >= 8 && !/^([a-z]{1,15}|\d{1,15})$|^(~|\.{1,2})?\/[^+=]*$/i.test(value);
}

/** The text with each of these secrets replaced, also where it is written as in a URL or in JSON. */
export function withoutSecrets(text: string, secrets: readonly string[]): string {
  return secrets
    .filter(Boolean)
    .flatMap((secret) => [secret, encodeURIComponent(secret.toWellFormed()), JSON.stringify(secret).slice(1, -1)])
    .sort((a, b) => b.length - a.length)
    .reduce((rest, form) => rest.replaceAll(form, REDACTED), text);
}

/**
 * For the words of a server or program in an error, where hiding too much does no harm. It hides these secrets, even
 * short ones, and whatever is shaped like a key, a token or a password.
 */
export function withoutCredentials(text: string, secrets: readonly string[]): string {
  const long = secrets.filter(({ length }) => length >= 8);
  // A placeholder such as "x" is hidden only where it stands alone, or no message could be read.
  const withoutKnown = withoutSecrets(text, long).replace(/[\w-]+/g, (word) =>
    secrets.includes(word) ? REDACTED : word,
  );
  return CREDENTIAL_SHAPES.reduce((rest, shape) => rest.replace(shape, REDACTED), withoutKnown);
}

/** The secret part of a header's value such as `Bearer abc`, since it is also repeated alone. */
export function withoutScheme(value: string): string {
  return value.replace(/^(Bearer|Basic|Token|Bot|ApiKey|Key) /i, "");
}
