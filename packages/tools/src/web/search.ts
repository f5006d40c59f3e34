import { messageOf, TurnwiseError } from "@turnwise/transcript";
import type { Tool } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { defineTool } from "../define-tool.ts";
import { fetchWithProxy } from "../proxy.ts";
import { ENGINES, type Engine } from "./engines.ts";

export interface SearchOptions {
  engine: "tavily" | "brave" | "exa";
  /** By default, from the engine's variable. */
  apiKey?: string | undefined;
  baseURL?: string | undefined;
}

/** Gives nothing if no engine was chosen and none has a key. */
export function searchTool(
  chosen: SearchOptions | undefined,
  env: Record<string, string | undefined>,
  timeoutMs: number,
): Tool | undefined {
  const name = chosen?.engine ?? Object.entries(ENGINES).find(([, { variable }]) => env[variable]?.trim())?.[0];
  if (name === undefined) return undefined;
  const engine = (ENGINES as Record<string, Engine>)[name];
  const apiKey = (chosen?.apiKey ?? env[engine?.variable ?? ""])?.trim();
  if (!engine || !apiKey) {
    throw new TurnwiseError({
      code: "invalid-config",
      problem: engine ? `Searching with ${name} needs a key.` : `There is no search engine "${name}".`,
      remedy: engine ? `Set ${engine.variable}, or pass \`apiKey\`.` : "Use tavily, brave or exa.",
    });
  }
  const baseURL = (chosen?.baseURL ?? engine.baseURL).replace(/\/$/, "");
  const failure = (code: string, detail: string, remedy: string): TurnwiseError => {
    const problem = `The search with ${name} failed: ${detail.replaceAll(apiKey, "[redacted]").slice(0, 500)}.`;
    return new TurnwiseError({ code, problem, remedy });
  };

  return defineTool({
    name: "web_search",
    description: "Search the web. Gives up to 20 results, each with a title, URL and snippet. Read one with web_fetch.",
    input: z.object({ query: z.string().trim().min(1).max(400), count: z.int().min(1).max(20).default(5) }),
    kind: "search",
    idempotent: true,
    describe: ({ query }) => ({ actions: [{ effect: "network", target: new URL(baseURL).host }], title: query }),
    async execute({ query, count }, { signal }) {
      const { path, headers, body } = engine.request(query, count, apiKey);
      const response = await fetchWithProxy(baseURL + path, {
        method: body ? "POST" : "GET",
        headers: {
          accept: "application/json",
          ...(body !== undefined && { "content-type": "application/json" }),
          ...headers,
        },
        body: JSON.stringify(body),
        // A redirect would take the key along.
        redirect: "error",
        signal: AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]),
      }).catch((error: Error) =>
        Promise.reject(failure("unreachable", messageOf(error.cause ?? error), "Try again later.")),
      );
      const answer = await response.text();
      if (!response.ok) {
        const [code, remedy] = adviceFor(engine.usualStatus?.(answer) ?? response.status, engine);
        throw failure(code, `status ${response.status}, ${answer}`, remedy);
      }
      try {
        return engine.read(JSON.parse(answer)).slice(0, count);
      } catch {
        throw failure("bad-response", "its answer was not a list of results", "Try again later.");
      }
    },
  });
}

function adviceFor(status: number, { variable }: Engine): [code: string, remedy: string] {
  if (status === 401 || status === 403) return ["not-signed-in", `Do not retry: the user has to check ${variable}.`];
  // The last two are Tavily's own.
  if ([402, 432, 433].includes(status)) return ["quota-exceeded", "Do not retry: the account is out of credit."];
  if (status === 429) return ["rate-limited", "Wait a little, and search less often."];
  return status >= 500 ? ["server-error", "Try again later."] : ["bad-request", "Try a shorter, plainer query."];
}
