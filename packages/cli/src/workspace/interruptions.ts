import type { Plugin, PluginHost } from "@turnwise/transcript/plugin";
import type { WorkspaceInfo } from "./api.ts";

const FAILURES_SEARCHED = 100;

/** Finds the conversations that wait to be continued. It is a plugin so that it can read the store. */
export function interruptions(): Plugin & { list(): Promise<WorkspaceInfo["interrupted"]> } {
  let store: PluginHost["store"];
  return {
    name: "interruptions",
    setup(host) {
      store = host.store;
    },
    async list() {
      const found: WorkspaceInfo["interrupted"] = [];
      for (const event of (await store.scan({ types: ["turn.failed"], limit: FAILURES_SEARCHED })).items) {
        if (event.type !== "turn.failed" || event.error.code !== "interrupted" || event.copied) continue;
        const { conversationId: id, turnId } = event;
        const [last] = (await store.scan({ types: ["turn.started"], conversationId: id, limit: 1 })).items;
        const info = last?.turnId === turnId ? await store.get(id) : undefined;
        if (info && !info.hidden) found.push({ id, turnId, title: info.title, cwd: info.cwd, model: info.model });
      }
      return found;
    },
  };
}
