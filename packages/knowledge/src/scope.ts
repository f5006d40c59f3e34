/** The names of spaces and tags. They are part of the stored format. */
import { createHash } from "node:crypto";
import type { IndexEntry } from "./contract.ts";
import { invalid } from "./errors.ts";

/** Whose documents: an owner's, a shared collection's, or with neither, those of conversations that have no owner. */
export type Scope = { owner?: string; collection?: undefined } | { collection: string; owner?: undefined };

/** Hashing keeps names out of the index, gives them one length, and leaves no way to spell one as another. */
export function digest(...values: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(values)).digest("hex").slice(0, 32);
}

export function ownedSpace(kind: "documents" | "memories" | "relations", owner: string | undefined): string {
  if (owner !== undefined && typeof owner !== "string")
    throw invalid("`owner` is not a string.", "Pass the owner as conversations have it, or leave it out.");
  return owner === undefined ? `${kind}:nobody` : `${kind}:owner:${digest(owner)}`;
}

export function collectionSpace(collection: string): string {
  if (typeof collection !== "string" || collection === "")
    throw invalid("A collection has no name.", 'Use a string such as "project:apollo".');
  return `documents:collection:${digest(collection)}`;
}

export function documentSpace({ owner, collection }: Scope): string {
  if (collection === undefined) return ownedSpace("documents", owner);
  if (owner === undefined) return collectionSpace(collection);
  throw invalid("Both `owner` and `collection` are given.", "A document is one owner's or one collection's: choose.");
}

export function readableSpaces(owner: string | undefined, collections: readonly string[] = []): string[] {
  if (!Array.isArray(collections)) throw invalid("`collections` is not a list.", 'Pass one, as in ["handbook"].');
  return [ownedSpace("documents", owner), ...new Set(collections.map(collectionSpace))];
}

export function attachmentSpace(conversationId: string, owner: string | undefined): string {
  return `attachments:${digest(conversationId, owner)}`;
}

/** Holds a note for each removal whose quotes may still be in conversations. */
export const ERASING_SPACE = "erasing";

/** Holds a record, with no text, of each memory that a newer one replaced, so that its quotes can still be erased. */
export const replacedSpace = (space: string): string => `replaced:${space}`;

/** Names an entry in the log, beside each quote of it. */
export function keyOf({ space, id }: IndexEntry): string {
  return `${space.replace(/^replaced:/, "")}/${id}`;
}

export function splitKey(key: string): { space: string; id: string } {
  const [space = "", id = ""] = key.split("/");
  return { space, id };
}

export const conversationTag = (conversationId: string): string => `conversation:${digest(conversationId)}`;
export const turnTag = (conversationId: string, turnId: string): string => `turn:${digest(conversationId, turnId)}`;

/** The turn that something came from, whose erasure removes it. */
export interface Origin {
  conversationId: string;
  turnId: string;
}

export function originOf({ data }: IndexEntry): Origin | undefined {
  return data.source as Origin | undefined;
}

export function originTags({ conversationId, turnId }: Origin): string[] {
  return [conversationTag(conversationId), turnTag(conversationId, turnId)];
}
