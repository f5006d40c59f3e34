/** A session that the user made in a terminal stays on disk when its conversation is deleted. It is not offered again. */
import { createHash } from "node:crypto";
import type { Plugin, PluginHost } from "@turnwise/transcript/plugin";
import type { Provider } from "@turnwise/transcript/provider";

export interface DeletedSessions extends Plugin {
  /** The same provider, whose list of sessions leaves the deleted ones out. */
  hideFrom(provider: Provider): Provider;
}

/** Each is remembered as an empty hidden conversation, so that it holds for whoever opens the store. */
export function deletedSessions(): DeletedSessions {
  let store: PluginHost["store"];
  return {
    name: "deleted-sessions",
    setup(host) {
      store = host.store;
    },
    async erase({ conversationId, turnIds }) {
      if (turnIds) return;
      let cursor: string | undefined;
      do {
        const page = await store.scan({ types: ["session.bound"], conversationId, cursor, limit: 1000 });
        const marks = page.items.flatMap((event) =>
          event.type === "session.bound" ? markOf(event.provider, event.sessionId) : [],
        );
        for (const id of new Set(marks)) await store.create({ id, hidden: true });
        cursor = page.cursor;
      } while (cursor);
    },
    hideFrom(provider) {
      if (provider.kind !== "agent" || !provider.sessions) return provider;
      const { sessions } = provider;
      const list: typeof sessions.list = async (options) => {
        const all = await sessions.list(options);
        const marks = await Promise.all(all.map(({ id }) => store.get(markOf(provider.id, id))));
        return all.filter((_, index) => !marks[index]);
      };
      return { ...provider, sessions: { ...sessions, list } };
    },
  };
}

function markOf(provider: string, sessionId: string): string {
  return `deleted-session-${createHash("sha256").update(`${provider}/${sessionId}`).digest("hex").slice(0, 32)}`;
}
