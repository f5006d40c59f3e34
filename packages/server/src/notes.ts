import type { JsonObject } from "@turnwise/transcript";
import type { ConversationSummary, SessionConfig, Version } from "@turnwise/transcript/gateway";
import type { ConversationInfo } from "@turnwise/transcript/store";

/** What the gateway keeps in a conversation's metadata, under `turnwiseGateway`. Core reads the links, to erase a whole chat. */
export interface Notes {
  config?: SessionConfig;
  /** The conversations in which a door carried this chat on, after an edit or a regeneration. */
  branches?: string[];
  /** Those of the branches that a client made as versions of a message, oldest first. */
  versions?: Version[];
  /** The branch in which an AI SDK or AG-UI chat goes on. */
  head?: string;
  /** In a branch: the chat's first conversation. */
  root?: string;
  /** The latest turn that changed the model. The log does not show it until a process takes it up. */
  switched?: { turnId: string; model: string | string[] };
  /** By which an OpenAI client's history is recognized, oldest first. */
  marks?: Mark[];
  /** The latest request of an OpenAI client, by which a retry is recognized. */
  lastRequest?: { hash: string; turnId: string; answered?: true };
}

export interface Mark {
  /** Of the chat as a client has it after this turn. */
  hash: string;
  /** The same, for a client that keeps the answer's id in place of its text. */
  hashById?: string;
  turnId: string;
  /** Another conversation had the same text, so it does not show whose chat this is. */
  shared?: true;
}

const version = 1;

export function notesOf({ metadata }: Pick<ConversationInfo, "metadata">): Notes {
  const notes = metadata?.turnwiseGateway as (Notes & { version?: number }) | undefined;
  return notes?.version === version ? notes : {};
}

export function withNotes({ metadata }: Pick<ConversationInfo, "metadata">, notes: Notes): JsonObject {
  return { ...metadata, turnwiseGateway: { ...notes, version } };
}

export function summarize(info: ConversationInfo): ConversationSummary {
  const { metadata: _metadata, hidden: _hidden, ...shown } = info;
  const { config = {}, root } = notesOf(info);
  return { ...shown, config, ...(root !== undefined && { rootId: root }) };
}

/** Tells this process's streams of a change that is no event, such as a new title. */
export class Changes {
  readonly #listeners = new Map<string, Set<() => void>>();

  /** Returns the function that unsubscribes. */
  on(conversationId: string, listener: () => void): () => void {
    const listeners = this.#listeners.get(conversationId) ?? new Set();
    this.#listeners.set(conversationId, listeners.add(listener));
    return () => {
      listeners.delete(listener);
      if (listeners.size === 0) this.#listeners.delete(conversationId);
    };
  }

  emit(conversationId: string): void {
    for (const listener of this.#listeners.get(conversationId) ?? []) listener();
  }
}
