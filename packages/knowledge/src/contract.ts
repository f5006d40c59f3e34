import type { JsonObject } from "@turnwise/transcript";

/** A file, a memory or a relation: whatever is stored, replaced and removed as a whole. */
export interface IndexEntry {
  /** Whose it is and of what kind, as an opaque string that is compared exactly. */
  space: string;
  /** Unique within its space. */
  id: string;
  /** Opaque strings to find it by, compared exactly. */
  tags: string[];
  /** Names the model and length of its chunks' vectors. Absent if they have none. */
  embedder?: string;
  /** Given back as it was. */
  data: JsonObject;
}

/** The unit that a search finds. An entry's chunks keep their order. */
export interface IndexChunk {
  text: string;
  /** More words for keyword search to match, such as the title and the parts of identifiers. */
  keywords: string;
  location?: string;
  /** Of length 1. Present exactly when the entry has an `embedder`. */
  vector?: Float32Array;
}

/** A chunk that a search found. Scores compare only within that search. */
export interface IndexHit {
  entry: IndexEntry;
  /** The chunk's place in its entry, from 0. */
  position: number;
  text: string;
  location?: string;
  /** Higher is better. From `nearest` it is the cosine; from `keyword`, only its order means anything. */
  score: number;
}

/** Every field that is present must match, each by any of its items. An empty list matches nothing. */
export interface IndexFilter {
  spaces?: string[];
  ids?: string[];
  tags?: string[];
  /** Entries with another `embedder`, or none. */
  notEmbeddedBy?: string;
}

/**
 * Where documents, memories and the graph are kept. It knows nothing of owners or models.
 * No string that it is given holds a NUL or half a surrogate pair; spaces, ids and tags are at most 1,024 bytes.
 */
export interface KnowledgeIndex {
  /** The files and folders where it keeps data on this machine. Reading or writing them asks. */
  readonly dataPaths?: readonly string[];
  /** Replaces each entry and all its chunks, in one step for each. An entry may have no chunks. */
  put(items: { entry: IndexEntry; chunks: IndexChunk[] }[]): Promise<void>;
  /** In an order that stays the same while nothing is written. */
  list(filter: IndexFilter, page?: { limit?: number; offset?: number }): Promise<IndexEntry[]>;
  /** In order, without their vectors. Empty for an unknown entry. */
  chunks(space: string, id: string): Promise<IndexChunk[]>;
  /** Resolves to the number of entries removed, once their text is erased as far as the database can. */
  remove(filter: IndexFilter): Promise<number>;
  /** Chunks with any of `terms`, best first. Terms are lower-case letters and digits, and never syntax. */
  keyword(query: { spaces: string[]; terms: string[]; limit: number }): Promise<IndexHit[]>;
  /** Chunks of entries with this very `embedder`, nearest first. It may be approximate. */
  nearest(query: { spaces: string[]; embedder: string; vector: Float32Array; limit: number }): Promise<IndexHit[]>;
  close(): Promise<void>;
}
