import type { Environment } from "./find-program.ts";

/** Who and where the user is, and where toolchains live. A list of secret names could never be complete. */
const HARMLESS = [
  /^(HOME|USER|USERNAME|LOGNAME|SHELL|LANG|LANGUAGE|LC_\w+|TZ|TMP|TEMP|TMPDIR|CI|XDG_\w+)$/i,
  /^(\w*PATH|\w*ROOT|\w+_HOME|\w+_DIR|\w+_PREFIX|VIRTUAL_ENV|GOCACHE|GOMODCACHE)$/i,
  /^(SSL_CERT_FILE|NODE_EXTRA_CA_CERTS|\w+_CA_BUNDLE|(HTTPS?|ALL|NO)_PROXY)$/i,
  /^((LOCAL)?APPDATA|COMSPEC|PATHEXT|WINDIR|(HOME|SYSTEM)DRIVE|USERPROFILE|PROGRAM(DATA|FILES.*)|PROCESSOR_\w+|OS)$/i,
];
const SECRET_NAME = /KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL/i;
const PASSWORD_IN_URL = /:[^\s/@:]+@|\/\/[^\s/@]+@/;

/** The part of the host's environment that a program started for a model may see. */
export function environmentWithoutSecrets(env: Environment = process.env): Environment {
  const isHarmless = ([name, value]: [string, string | undefined]): boolean =>
    HARMLESS.some((pattern) => pattern.test(name)) &&
    !SECRET_NAME.test(name) &&
    !(/_PROXY$/i.test(name) && PASSWORD_IN_URL.test(value ?? ""));
  return Object.fromEntries(Object.entries(env).filter(isHarmless));
}
