import type { Budget } from "@turnwise/transcript";
import type { Plugin, PluginHost } from "@turnwise/transcript/plugin";
import type { FileStep, TurnFacts, WorkspaceInfo } from "./api.ts";
import { choicesIn } from "./choices.ts";

const FAILURES_SEARCHED = 100;
const EVENTS_SEARCHED = 2000;

export interface Lookups extends Plugin {
  /** The conversations that wait to be continued. */
  interrupted(): Promise<WorkspaceInfo["interrupted"]>;
  turn(conversationId: string, turnId: string): Promise<TurnFacts>;
  /** The conversation's own, which a program that shares the store may have set. */
  budget(conversationId: string): Promise<Budget | undefined>;
  /** Oldest first. */
  fileSteps(conversationId: string): Promise<FileStep[]>;
}

/** What the page needs of logs that it does not follow. It is a plugin so that it can search the store. */
export function lookups(): Lookups {
  let store: PluginHost["store"];
  return {
    name: "lookups",
    setup(host) {
      store = host.store;
    },
    async turn(conversationId, turnId) {
      const types = ["turn.started", "provider.switched", "request.opened"] as const;
      const { items } = await store.scan({ types: [...types], conversationId, turnId, limit: EVENTS_SEARCHED });
      return {
        title: (await store.get(conversationId))?.title,
        models: items.flatMap((event) => {
          if (event.type === "provider.switched") return { since: event.at, model: event.to };
          return event.type === "turn.started" ? { since: event.at, model: event.using ?? event.model[0] } : [];
        }),
        asked: items.flatMap((event) => (event.type === "request.opened" && event.request.activityId) || []),
      };
    },
    async budget(conversationId) {
      const [latest] = (await store.scan({ types: ["budget.set"], conversationId, limit: 1 })).items;
      return latest?.type === "budget.set" ? latest.budget : undefined;
    },
    async fileSteps(conversationId) {
      const steps: FileStep[] = [];
      let cursor: string | undefined;
      do {
        const page = await store.scan({
          types: ["files.changed", "files.undone", "files.merged"],
          conversationId,
          cursor,
          limit: 1000,
        });
        // A fork's copies are about its original's snapshots.
        steps.push(...(page.items.filter(({ copied }) => !copied) as FileStep[]));
        cursor = page.cursor;
      } while (cursor);
      return steps.reverse();
    },
    async interrupted() {
      const found: WorkspaceInfo["interrupted"] = [];
      for (const event of (await store.scan({ types: ["turn.failed"], limit: FAILURES_SEARCHED })).items) {
        if (event.type !== "turn.failed" || event.error.code !== "interrupted" || event.copied) continue;
        const { conversationId: id, turnId } = event;
        const [last] = (await store.scan({ types: ["turn.started"], conversationId: id, limit: 1 })).items;
        const info = last?.turnId === turnId ? await store.get(id) : undefined;
        if (info && !info.hidden && choicesIn(info.metadata).leftTurnId !== turnId)
          found.push({ id, turnId, title: info.title, cwd: info.cwd, model: info.model });
      }
      return found;
    },
  };
}
