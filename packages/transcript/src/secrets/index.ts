/** What counts as a secret, for every package: which files, which variables, and how a secret is taken out of text. */
export { SECRET_FILES } from "./files.ts";
export { SecretMask } from "./mask.ts";
export { CREDENTIAL_STORES } from "./stores.ts";
export {
  isDistinctive,
  isSecretName,
  REDACTED,
  secretsIn,
  withoutCredentials,
  withoutScheme,
  withoutSecrets,
} from "./text.ts";
