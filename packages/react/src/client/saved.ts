import type { ConversationState } from "@turnwise/transcript";
import type { ConversationSummary } from "@turnwise/transcript/gateway";
import type { Cache } from "./cache.ts";

interface Copy {
  conversation: ConversationSummary;
  state: ConversationState;
}

/** What has changed since the whole copy `of`. Its `state` lacks the first `kept` turns, which that copy has. */
interface Changes extends Copy {
  of: string;
  kept: number;
}

export interface Saved {
  load(): Promise<Copy | undefined>;
  save(copy: Copy): Promise<void>;
  delete(): Promise<void>;
}

/**
 * A conversation in the cache: a whole copy, and what has changed since. So a turn of a long conversation does not
 * write all the others again. Changes to another copy, which a second tab may leave, are ignored.
 */
export function savedConversation(cache: Cache, conversationId: string): Saved {
  const [wholeKey, changesKey] = [`conversation/${conversationId}`, `changes/${conversationId}`];
  let whole: Copy | undefined;

  return {
    async load() {
      const [copy, changes] = (await Promise.all([cache.get(wholeKey), cache.get(changesKey)])) as [Copy?, Changes?];
      whole = copy;
      if (!copy || changes?.of !== cursorOf(copy)) return copy;
      const turns = [...copy.state.turns.slice(0, changes.kept), ...changes.state.turns];
      return { conversation: changes.conversation, state: { ...changes.state, turns } };
    },
    async save(copy) {
      const { turns } = copy.state;
      // A turn keeps its identity until it changes.
      const changed = turns.findIndex((turn, index) => turn !== whole?.state.turns[index]);
      const kept = changed === -1 ? turns.length : changed;
      // By now the changes that were written add up to about a whole copy.
      if (!whole || (turns.length - kept) ** 2 >= 2 * kept) {
        whole = copy;
        await Promise.all([cache.set(wholeKey, copy), cache.delete(changesKey)]);
      } else {
        const state = { ...copy.state, turns: turns.slice(kept) };
        await cache.set(changesKey, { ...copy, state, of: cursorOf(whole), kept } satisfies Changes);
      }
    },
    async delete() {
      whole = undefined;
      await Promise.all([cache.delete(wholeKey), cache.delete(changesKey)]);
    },
  };
}

export function cursorOf({ conversation, state }: Copy): string {
  return `${conversation.revision}:${state.cursor}`;
}
