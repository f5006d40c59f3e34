/** Confines an agent that we know only from a few facts, by giving it a home folder of its own. */
import { join } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import { isObject } from "../../http/json.ts";
import { type Environment, homeOf } from "../options.ts";
import type { ConfinedSetup } from "./index.ts";

/** What an agent needs in a sandbox, where its HOME is a private folder. */
export interface AgentNeeds {
  /**
   * Its folders under the user's home, which are hidden, each with the settings files and folders that it needs from
   * there: `{ ".acme": ["settings.json", "skills"] }`. Files are copied, with placeholders for their keys.
   */
  folders?: Readonly<Record<string, readonly string[]>> | undefined;
  /**
   * The servers that it reaches without asking, each with the variables and settings that hold its keys:
   * `{ "https://api.acme.example": ["ACME_API_KEY"] }`. The well-known vendors need no entry.
   */
  services?: Readonly<Record<string, readonly string[]>> | undefined;
  /** Hosts that it calls by itself and can do without. They are refused, and nobody is asked. */
  unwanted?: readonly string[] | undefined;
}

export function inOwnHome({ folders = {}, services, unwanted }: AgentNeeds, env: Environment): ConfinedSetup {
  const variables = (): Environment => ({
    ...Object.fromEntries(["CONFIG", "DATA", "STATE", "CACHE"].map((kind) => [`XDG_${kind}_HOME`, undefined])),
    // Its commits are still the user's.
    GIT_CONFIG_GLOBAL: env.GIT_CONFIG_GLOBAL ?? join(homeOf(env), ".gitconfig"),
  });
  return {
    home: { variables },
    folders: Object.entries(folders).map(([name, entries]) => ({ users: join(homeOf(env), name), name, entries })),
    services,
    unwanted,
  };
}

export function checkAgentNeeds(needs: AgentNeeds): void {
  checkOptionNames("acp()'s sandboxNeeds", needs, { folders: true, services: true, unwanted: true });
  const { folders = {}, services = {}, unwanted = [] } = needs;
  const isBelow = (path: string): boolean => path.split("/").every((step) => !/^(\.{0,2}|~)$|\*/.test(step));
  const isUrl = (url: string): boolean => /^https?:$/.test(URL.parse(url)?.protocol ?? "");
  const isList = (list: unknown, isValid: (text: string) => boolean = Boolean): boolean =>
    Array.isArray(list) && list.every((each) => typeof each === "string" && isValid(each));
  const isTable = (table: unknown, isKey: (key: string) => boolean, isValue?: (text: string) => boolean): boolean =>
    isObject(table) && Object.entries(table).every(([key, list]) => isKey(key) && isList(list, isValue));
  const isEntry = (name: string): boolean => isBelow(name) && !name.includes("/");
  if (isTable(folders, isBelow, isEntry) && isTable(services, isUrl) && isList(unwanted)) return;
  throw new TurnwiseError({
    code: "invalid-config",
    problem: "An ACP agent's `sandboxNeeds` takes folders relative to the home folder, whole URLs, and lists of names.",
    remedy:
      'Write it as { folders: { ".acme": ["settings.json"] }, services: { "https://acme.example": ["ACME_KEY"] } }.',
  });
}
