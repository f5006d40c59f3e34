import { homedir } from "node:os";
import { join } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import { type Environment, HOSTED_KEYS, keyIn } from "./environment.ts";
import { providerOf } from "./references.ts";
import type { KeyStatus, KeysInfo } from "./workspace/api.ts";

const KEYRING_TIMEOUT_MS = 30_000;

interface Entry {
  getPassword(signal: AbortSignal): Promise<string | undefined | null>;
  setPassword(password: string, signal: AbortSignal): Promise<void>;
  deletePassword(signal: AbortSignal): Promise<unknown>;
}

/** Where the system's keyring keeps its files. One with no password holds its keys as plain text. */
export function keyringFolders(): string[] {
  const { XDG_DATA_HOME, APPDATA, LOCALAPPDATA } = process.env;
  if (process.platform === "darwin") return [join(homedir(), "Library", "Keychains")];
  if (process.platform === "win32")
    return [APPDATA, LOCALAPPDATA].flatMap((folder) => (folder ? join(folder, "Microsoft", "Credentials") : []));
  return ["keyrings", "kwalletd"].map((name) => join(XDG_DATA_HOME || join(homedir(), ".local", "share"), name));
}

/**
 * The keys of hosted services: from the shell, or else the system's keyring, or else the project's files. A project's
 * key comes last, since whoever owns it may be able to read what is sent with it.
 */
export class Keys {
  readonly #env: Environment;
  readonly #saved = new Map<string, string>();
  /** Absent when there is no keyring. It may ask to be unlocked, so starting does not wait for it. */
  readonly #entries: Promise<Map<string, Entry> | undefined>;

  constructor(env: Environment) {
    this.#env = env;
    this.#entries = this.#open().catch(() => undefined);
  }

  async #open(): Promise<Map<string, Entry> | undefined> {
    if (this.#env.TURNWISE_KEYRING === "off") return undefined;
    const { AsyncEntry } = await import("@napi-rs/keyring");
    const entries = new Map<string, Entry>();
    for (const id of HOSTED_KEYS.keys()) {
      // Left to itself, it falls back to the kernel's keys on Linux, which a restart loses.
      const entry = new AsyncEntry("turnwise", id, { linux: { store: "secret-service" } });
      const key = await entry.getPassword(AbortSignal.timeout(KEYRING_TIMEOUT_MS));
      if (key) this.#saved.set(id, key);
      entries.set(id, entry);
    }
    return entries;
  }

  async get(id: string): Promise<string | undefined> {
    return keyIn(process.env, id) ?? this.#entries.then(() => this.#saved.get(id) ?? keyIn(this.#env, id));
  }

  /** Those known so far, whether or not a request has used them. */
  known(id: string): string[] {
    return [this.#saved.get(id), keyIn(this.#env, id)].filter((key) => key !== undefined);
  }

  #sourceOf(id: string): KeyStatus["source"] {
    if (keyIn(process.env, id)) return "environment";
    if (this.#saved.has(id)) return "keyring";
    return keyIn(this.#env, id) ? "project" : undefined;
  }

  async describe(): Promise<KeysInfo> {
    const hasKeyring = (await this.#entries) !== undefined;
    return {
      hasKeyring,
      keys: [...HOSTED_KEYS].map(([id, [variable]]) => ({ id, variable, source: this.#sourceOf(id) })),
    };
  }

  /** With no `key`, forgets the saved one. */
  async save(id: string, key: string | undefined): Promise<void> {
    const entry = (await this.#entries)?.get(id);
    const signal = AbortSignal.timeout(KEYRING_TIMEOUT_MS);
    const refuse = (problem: string): never => {
      const remedy = `Set ${HOSTED_KEYS.get(id)?.[0]} in the environment or in .env.local, and start again.`;
      throw new TurnwiseError({ code: "unsupported", problem, remedy });
    };
    if (!entry) return refuse("This machine has no keyring to keep the key in.");
    const change = key === undefined ? entry.deletePassword(signal) : entry.setPassword(key, signal);
    await change.catch(() => refuse("The keyring refused the change. It may be locked."));
    if (key === undefined) this.#saved.delete(id);
    else this.#saved.set(id, key);
  }
}

/** The keyring may ask to be unlocked, so it is opened only for one of these services whose key the shell lacks. */
export async function withSavedKeys(env: Environment, references: string[]): Promise<Environment> {
  const wanted = [...HOSTED_KEYS].filter(
    ([id]) => references.some((reference) => providerOf(reference) === id) && !keyIn(process.env, id),
  );
  if (wanted.length === 0) return env;
  const keys = new Keys(env);
  const entries = await Promise.all(wanted.map(async ([id, [variable]]) => [variable, await keys.get(id)]));
  return { ...env, ...Object.fromEntries(entries) };
}
