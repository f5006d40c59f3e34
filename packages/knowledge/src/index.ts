export type { IndexChunk, IndexEntry, IndexFilter, IndexHit, KnowledgeIndex } from "./contract.ts";
