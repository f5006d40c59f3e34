import type { Notice } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { IndexHit } from "./contract.ts";
import { erase } from "./erasing.ts";
import { checkCount, invalid } from "./errors.ts";
import { type IngestedFile, type IngestOptions, ingest } from "./ingest.ts";
import { type Mode, Query } from "./query.ts";
import type { DocumentFile } from "./read/extract.ts";
import { documentSpace, readableSpaces, type Scope } from "./scope.ts";
import { quoteOf, type Source } from "./sections.ts";
import type { Shelf } from "./shelf.ts";

export const MAX_PASSAGES = 200;

/** A document in the index. `at` is when it was last read, in milliseconds since 1970. */
export interface StoredDocument {
  id: string;
  title: string;
  path?: string;
  summary?: string;
  at: number;
}

/** A piece of a document that a search found. */
export interface Passage extends Source {
  text: string;
  document: StoredDocument;
}

/** A search sees one owner's documents and the collections that it names, and nothing else. */
export interface SearchOptions {
  owner?: string;
  collections?: readonly string[];
  /** Default 5. */
  limit?: number;
  /** Default `hybrid`, which is `keyword` where there is no embedder. */
  mode?: Mode;
  signal?: AbortSignal;
}

export interface Paging {
  limit?: number;
  offset?: number;
}

/** `library.documents`. These calls trust their caller: check a user's rights before passing a scope. */
export class Documents {
  readonly #shelf: Shelf;
  readonly #summarizer: string | string[] | undefined;

  /** @internal */
  constructor(shelf: Shelf, summarizer: string | string[] | undefined) {
    this.#shelf = shelf;
    this.#summarizer = summarizer;
  }

  /** Reads files, folders and data. Only what changed is embedded, and what has left a folder is removed. */
  async ingest(
    sources: string | DocumentFile | readonly (string | DocumentFile)[],
    options: IngestOptions = {},
  ): Promise<IngestedFile[]> {
    checkOptionNames(
      "documents.ingest()",
      options,
      { owner: true, collection: true, signal: true, onProgress: true, exclude: true },
      "invalid-input",
    );
    return ingest(this.#shelf, [sources].flat(), options, this.#summarizer);
  }

  /** Best first. `notices` says when some or all of the text could be searched only by keyword. */
  async search(text: string, options: SearchOptions = {}): Promise<{ passages: Passage[]; notices: Notice[] }> {
    checkOptionNames(
      "documents.search()",
      options,
      { owner: true, collections: true, limit: true, mode: true, signal: true },
      "invalid-input",
    );
    const { owner, collections, limit = 5, mode = "hybrid", signal } = options;
    if (typeof text !== "string") throw invalid("The query is not a string.", "Pass the question as text.");
    if (!["hybrid", "keyword", ...(this.#shelf.vectors ? ["vector"] : [])].includes(mode))
      throw invalid(`The mode "${mode}" is not available.`, 'Use "hybrid", "keyword" or, with an embedder, "vector".');
    const query = new Query(this.#shelf, text, { signal });
    const hits = await query.search(readableSpaces(owner, collections), checkCount("limit", limit, MAX_PASSAGES), mode);
    return {
      passages: hits.map((hit) => ({ ...quoteOf(hit), document: toDocument(hit.entry) })),
      notices: query.notices,
    };
  }

  async list(options: Scope & Paging = {}): Promise<StoredDocument[]> {
    checkOptionNames(
      "documents.list()",
      options,
      { owner: true, collection: true, limit: true, offset: true },
      "invalid-input",
    );
    const { limit, offset, ...scope } = options;
    return (await this.#shelf.index.list({ spaces: [documentSpace(scope)] }, { limit, offset })).map(toDocument);
  }

  /** Resolves to the number that were erased. */
  async remove(ids: readonly string[] | "all", scope: Scope = {}): Promise<number> {
    checkOptionNames("documents.remove()", scope, { owner: true, collection: true }, "invalid-input");
    return erase(this.#shelf, { spaces: [documentSpace(scope)], ids: chosen(ids) });
  }
}

/** Erasing everything takes the word `all`, so that a missing argument cannot do it. */
export function chosen(ids: readonly string[] | "all"): string[] | undefined {
  if (ids === "all") return undefined;
  if (Array.isArray(ids) && ids.every((id) => typeof id === "string")) return [...ids];
  throw invalid("There are no ids to remove.", 'Pass a list of ids, or "all".');
}

function toDocument({ id, data }: IndexHit["entry"]): StoredDocument {
  const { hash: _hash, ...document } = data;
  return { id, ...document } as StoredDocument;
}
