/**
 * A subscription's tokens expire, and a refresh token can be spent once. So an agent inside holds a sign-in that never
 * expires and cannot be refreshed. Each request gets the user's current token, which only their own agent renews.
 */
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { parseObject } from "@turnwise/process";
import type { JsonObject } from "@turnwise/transcript";
import { isObject } from "../../http/json.ts";
import type { AgentOptions } from "../options.ts";

/** Where an agent keeps its sign-ins, and how they are renewed. */
export interface SignIns {
  /** A JSON file among its folder's entries. */
  file: string;
  /** Gives that file's text from somewhere else, such as a keychain, if it is there. */
  read?(): Promise<string | undefined>;
  /** Gets the copy with its placeholders, for an agent that does not read the file. */
  onCopy?(text: string): void;
  /** Has the agent renew a sign-in. It runs outside the sandbox, so it must not open a project. */
  renew?(options: AgentOptions, renewal: Renewal): Promise<unknown>;
}

export interface Renewal {
  /** What the file calls the sign-in. */
  name: string;
  /** Waits until a new token is stored, for half a minute at most. */
  saved(): Promise<void>;
}

/** What agents call the parts of a sign-in. */
const ACCESS = ["accessToken", "access_token", "access"];
const REFRESH = ["refreshToken", "refresh_token", "refresh"];
const EXPIRY = ["expiresAt", "expiry_date", "expires"];

const YEAR_MS = 365 * 86_400_000;
/** Every agent renews a token that has less than this left. */
const MARGIN_MS = 60_000;
/** An agent's retries must not each start another renewal. */
const RETRY_MS = 30_000;

/** By the token that is running out, for all conversations. */
const renewals = new Map<string, Promise<unknown>>();

interface SignIn {
  name: string;
  fields: JsonObject;
  token: string;
  expiresAt: number;
}

/** The text that the agent gets, and for each access token in it, what gives the user's current one. */
export async function lastingCopy(
  path: string,
  { read, renew }: SignIns,
  options: AgentOptions,
): Promise<{ text: string | undefined; tokens: Map<string, () => Promise<string>> }> {
  const load = async (): Promise<string | undefined> =>
    (await read?.()) ?? readFile(path, "utf8").catch(() => undefined);
  const tokens = new Map<string, () => Promise<string>>();
  const text = await load();
  const stored = parseObject(text?.trim() ?? "");
  if (!stored) return { text, tokens };

  for (const signIn of signInsIn(stored)) {
    let latest = signIn;
    // The file may be half written.
    const reload = async (): Promise<SignIn> => {
      const now = parseObject((await load())?.trim() ?? "");
      latest = (now && signInsIn(now).find(({ name }) => name === signIn.name)) ?? latest;
      return latest;
    };
    tokens.set(makeLasting(signIn), async () => {
      const { token, expiresAt } = await reload();
      if (!renew || expiresAt > Date.now() + MARGIN_MS) return token;
      async function saved(): Promise<void> {
        for (let waited = 0; waited < RETRY_MS && (await reload()).token === token; waited += 100) await sleep(100);
      }
      await once(token, () => renew(options, { name: signIn.name, saved }));
      // If that failed, the service refuses the old token, and the agent says how to sign in.
      return (await reload()).token;
    });
  }
  // Codex also renews a sign-in that is old.
  if (stored.last_refresh) stored.last_refresh = new Date(Date.now() + YEAR_MS).toISOString();
  return { text: JSON.stringify(stored), tokens };
}

/** The file is one sign-in, or has one under each name. */
function signInsIn(stored: JsonObject): SignIn[] {
  return Object.entries({ "": stored, ...stored }).flatMap(([name, fields]) => {
    if (!isObject(fields)) return [];
    const [token, expiry] = [ACCESS, EXPIRY].map((names) => names.map((each) => fields[each]).find(Boolean));
    if (typeof token !== "string") return [];
    return { name, fields, token, expiresAt: Number(expiry ?? Number(claimsOf(token)?.exp ?? Infinity) * 1000) };
  });
}

/** Changes the sign-in's fields, and gives its new access token. */
function makeLasting({ fields, token }: SignIn): string {
  const expiresAt = Date.now() + YEAR_MS;
  const claims = claimsOf(token);
  const later = Buffer.from(JSON.stringify({ ...claims, exp: Math.floor(expiresAt / 1000) })).toString("base64url");
  const lasting = claims ? token.replace(/\.[^.]+\./, `.${later}.`) : token;
  for (const name of Object.keys(fields)) {
    if (ACCESS.includes(name)) fields[name] = lasting;
    // Some tokens never expire, and are kept under both names.
    if (REFRESH.includes(name)) fields[name] = fields[name] === token ? lasting : "outside";
    if (EXPIRY.includes(name)) fields[name] = expiresAt;
  }
  return lasting;
}

function claimsOf(token: string): JsonObject | undefined {
  const [, claims = ""] = /^eyJ[\w-]+\.([\w-]+)\.[\w-]+$/.exec(token) ?? [];
  return parseObject(Buffer.from(claims, "base64url").toString());
}

function once(token: string, renew: () => Promise<unknown>): Promise<unknown> {
  const forget = (): void => void setTimeout(() => renewals.delete(token), RETRY_MS).unref();
  const renewal = renewals.get(token) ?? renew().then(forget, forget);
  renewals.set(token, renewal);
  return renewal;
}
