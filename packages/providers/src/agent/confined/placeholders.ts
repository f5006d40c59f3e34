/** What an agent in a sandbox holds in the place of its keys. */
import { createHmac, randomBytes } from "node:crypto";
import { isSecretName, secretsIn } from "@turnwise/transcript/secrets";
import type { Environment } from "../options.ts";
import { secretsInText } from "../stored-secrets.ts";

const salt = randomBytes(32);

/** Agents tell kinds of key apart by how they begin, and read the claims of a JWT, which are no secret without its signature. */
const KEPT_START = /^(sk-(ant-[a-z]+\d+-|proj-|or-v1-)?|AIza|eyJ[\w-]+\.[\w-]+\.(?=[\w-]+$))/;

export function placeholderFor(secret: string): string {
  const mark = createHmac("sha256", salt).update(secret).digest("hex").slice(0, 32);
  return `${KEPT_START.exec(secret)?.[0] ?? ""}placeholder${mark}`;
}

export function maskText(text: string): string {
  return masked(text, secretsInText(text));
}

export function maskEnvironment(env: Environment): Environment {
  const entries = Object.entries(env).map(([name, value]) => [name, value && masked(value, keysIn(name, value))]);
  return Object.fromEntries(entries);
}

/** The secrets in one variable: its whole value, or those in the headers or settings that it holds. */
export function keysIn(name: string, value: string): string[] {
  if (/^\s*\{|: /.test(value)) return secretsInText(value);
  const isKey = isSecretName(name) && /(KEY|TOKEN|SECRET)$/i.test(name) && !/^(\/|\d*$)/.test(value);
  return isKey ? [value] : secretsIn({ [name]: value });
}

function masked(text: string, secrets: readonly string[]): string {
  const longestFirst = secrets.toSorted((a, b) => b.length - a.length);
  return longestFirst.reduce((rest, secret) => rest.replaceAll(secret, placeholderFor(secret)), text);
}
