/** What stands where a secret, or erased text, was. */
export const REDACTED = "[redacted]";

const SECRET_NAME = /(KEY|TOKEN|SECRET|PASSW(OR)?D|CREDENTIAL|HEADER)S?(?![a-z])|(^|[_-])(AUTH|PASS)([_-]|$)/i;
const PASSWORD_IN_URL = /^[a-z][\w+.-]*:\/\/[^\s/:@]*:([^\s/@]+)@/i;

/** Whether a variable or header of this name is taken to hold a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** The secrets among some variables: the values of those named like one, and the passwords in URLs. */
export function secretsIn(variables: Record<string, string | undefined>): string[] {
  return Object.entries(variables)
    .map(([name, value = ""]) => PASSWORD_IN_URL.exec(value)?.[1] ?? (isSecretName(name) ? value : ""))
    .filter(isDistinctive);
}

/** A switch, a number, a path or a word such as `postgres` is all over ordinary text, which hiding it would spoil. */
function isDistinctive(value: string): boolean {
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
