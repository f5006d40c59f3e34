import { TurnwiseError } from "@turnwise/transcript";
import type { Environment } from "../environment.ts";
import type { KeysInfo } from "./api.ts";

/** By provider. Messages name the first variable. */
const VARIABLES: Record<string, [string, ...string[]]> = {
  anthropic: ["ANTHROPIC_API_KEY"],
  openai: ["OPENAI_API_KEY"],
  google: ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
};

const KEYRING_TIMEOUT_MS = 30_000;

interface Entry {
  getPassword(signal: AbortSignal): Promise<string | undefined | null>;
  setPassword(password: string, signal: AbortSignal): Promise<void>;
  deletePassword(signal: AbortSignal): Promise<unknown>;
}

/** The keys of hosted services: from the environment, or else from the system's keyring. */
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
    for (const id of Object.keys(VARIABLES)) {
      // Left to itself, it falls back to the kernel's keys on Linux, which a restart loses.
      const entry = new AsyncEntry("turnwise", id, { linux: { store: "secret-service" } });
      const key = await entry.getPassword(AbortSignal.timeout(KEYRING_TIMEOUT_MS));
      if (key) this.#saved.set(id, key);
      entries.set(id, entry);
    }
    return entries;
  }

  static isHosted(id: string): boolean {
    return Object.hasOwn(VARIABLES, id);
  }

  #fromEnvironment(id: string): string | undefined {
    const values = VARIABLES[id]?.map((name) => this.#env[name]?.trim().replace(/^(["'])(.*)\1$/, "$2"));
    return values?.find(Boolean);
  }

  async get(id: string): Promise<string | undefined> {
    return this.#fromEnvironment(id) ?? this.#entries.then(() => this.#saved.get(id));
  }

  async describe(): Promise<KeysInfo> {
    const hasKeyring = (await this.#entries) !== undefined;
    return {
      hasKeyring,
      keys: Object.entries(VARIABLES).map(([id, [variable]]) => ({
        id,
        variable,
        source: this.#fromEnvironment(id) ? "environment" : this.#saved.has(id) ? "keyring" : undefined,
      })),
    };
  }

  /** With no `key`, forgets the saved one. */
  async save(id: string, key: string | undefined): Promise<void> {
    const entry = (await this.#entries)?.get(id);
    const signal = AbortSignal.timeout(KEYRING_TIMEOUT_MS);
    const refuse = (problem: string): never => {
      const remedy = `Set ${VARIABLES[id]?.[0]} in the environment or in .env.local, and start again.`;
      throw new TurnwiseError({ code: "unsupported", problem, remedy });
    };
    if (!entry) return refuse("This machine has no keyring to keep the key in.");
    const change = key === undefined ? entry.deletePassword(signal) : entry.setPassword(key, signal);
    await change.catch(() => refuse("The keyring refused the change. It may be locked."));
    if (key === undefined) this.#saved.delete(id);
    else this.#saved.set(id, key);
  }
}
