import { findProgram } from "@turnwise/process";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Tool } from "@turnwise/transcript/plugin";
import { DEFAULT_TIMEOUT_MS, fetchTool } from "./fetch.ts";
import type { GuardOptions } from "./guard.ts";
import { type Crawl4AIOptions, ingestTool } from "./ingest.ts";
import { type SearchOptions, searchTool } from "./search.ts";

export type { SearchResult } from "./engines.ts";
export { fetchTool };

/** Keys and programs are looked for once, when the tools are made. */
export interface WebToolsOptions extends GuardOptions {
  /** By default, the first engine with a key: `TAVILY_API_KEY`, `BRAVE_SEARCH_API_KEY`, then `EXA_API_KEY`. */
  search?: SearchOptions | false | undefined;
  /** By default, `crwl` if it is on PATH. */
  crawl4ai?: Crawl4AIOptions | false | undefined;
  /** Where the keys and PATH are read from. By default, the process's own. */
  env?: Record<string, string | undefined> | undefined;
  /** For one search or fetch, with its redirects. 30 s by default. */
  timeoutMs?: number | undefined;
}

/**
 * `web_fetch`; `web_search` if there is a key; and `web_ingest` if Crawl4AI is installed. With no rule in the policy,
 * each call asks.
 */
export function webTools(options: WebToolsOptions = {}): Tool[] {
  checkOptionNames("webTools()", options, {
    allowPrivate: true,
    resolve: true,
    search: true,
    crawl4ai: true,
    env: true,
    timeoutMs: true,
  });
  checkOptionNames("`search`", options.search || undefined, { engine: true, apiKey: true, baseURL: true });
  checkOptionNames("`crawl4ai`", options.crawl4ai || undefined, { command: true, args: true, env: true });
  const { env = process.env, timeoutMs = DEFAULT_TIMEOUT_MS, search, crawl4ai, ...guard } = options;
  const command = crawl4ai === undefined ? findProgram("crwl", env) : undefined;
  const crawler = command ? { command } : crawl4ai;
  return [
    search === false ? undefined : searchTool(search, env, timeoutMs),
    fetchTool({ ...guard, timeoutMs }),
    crawler ? ingestTool(crawler, guard) : undefined,
  ].filter((tool) => tool !== undefined);
}
