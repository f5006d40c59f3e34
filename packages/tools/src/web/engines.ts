import { z } from "zod";

/** One hit, whichever engine found it. */
export interface SearchResult {
  title: string;
  url: string;
  snippet: string;
  /** As the engine gave it. */
  published?: string;
}

export interface Engine {
  variable: string;
  baseURL: string;
  request(
    query: string,
    count: number,
    apiKey: string,
  ): { path: string; headers: Record<string, string>; body?: unknown };
  /** Throws if the answer has another shape. */
  read(answer: unknown): SearchResult[];
  /** The status that other engines give for this error, where this one tells errors apart only in the body. */
  usualStatus?(body: string): number | undefined;
}

const text = z.string().nullish();
const Hit = z.object({
  url: z.string(),
  title: text,
  content: text,
  description: text,
  text,
  published_date: text,
  page_age: text,
  publishedDate: text,
});
const Hits = z.object({ results: z.array(Hit) });

function resultsOf({ results }: z.infer<typeof Hits>): SearchResult[] {
  return results.map((hit) => {
    const published = hit.published_date ?? hit.page_age ?? hit.publishedDate;
    const snippet = (hit.content ?? hit.description ?? hit.text ?? "").slice(0, 1500).toWellFormed();
    return { title: hit.title || hit.url, url: hit.url, snippet, ...(published && { published }) };
  });
}

/** In the order in which their keys are looked for. */
export const ENGINES = {
  tavily: {
    variable: "TAVILY_API_KEY",
    baseURL: "https://api.tavily.com",
    request: (query, count, apiKey) => ({
      path: "/search",
      headers: { authorization: `Bearer ${apiKey}` },
      body: { query, max_results: count },
    }),
    read: (answer) => resultsOf(Hits.parse(answer)),
  },
  brave: {
    variable: "BRAVE_SEARCH_API_KEY",
    baseURL: "https://api.search.brave.com",
    request: (query, count, apiKey) => ({
      path: `/res/v1/web/search?${new URLSearchParams({ q: query, count: String(count), text_decorations: "false" })}`,
      headers: { "x-subscription-token": apiKey },
    }),
    // When nothing is found there is no `web` at all.
    read: (answer) => resultsOf(z.object({ web: Hits.nullish() }).parse(answer).web ?? { results: [] }),
    // A bad key comes as 422, like a bad query, and a spent quota as 429, like a rate limit.
    usualStatus: (body) =>
      /"SUBSCRIPTION_TOKEN_INVALID"/.test(body) ? 401 : /"QUOTA_LIMITED"/.test(body) ? 402 : undefined,
  },
  exa: {
    variable: "EXA_API_KEY",
    baseURL: "https://api.exa.ai",
    request: (query, count, apiKey) => ({
      path: "/search",
      headers: { "x-api-key": apiKey },
      body: { query, numResults: count, contents: { text: { maxCharacters: 1000 } } },
    }),
    read: (answer) => resultsOf(Hits.parse(answer)),
  },
} satisfies Record<string, Engine>;
