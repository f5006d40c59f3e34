import { createHash } from "node:crypto";
import type { Host } from "../postgres/dispatch.ts";

/**
 * The host for a turn that may use these providers, or `undefined` if no host has both one of them and the folder.
 * Earlier providers count first. A conversation keeps to one host as others come and go, since its session is there.
 */
export function chooseHost(hosts: Host[], providers: string[], conversationId: string, cwd = ""): Host | undefined {
  const withFolder = hosts.filter(({ folders }) =>
    folders.some((folder) => asFolder(cwd).startsWith(asFolder(folder))),
  );
  const inOrder = ranked(withFolder, ({ name }) => name, conversationId);
  return providers.flatMap((provider) => inOrder.filter(({ agents }) => agents.includes(provider)))[0];
}

/** Puts machines in an order that is the conversation's own, and that holds as some of them come and go. */
export function ranked<Item>(items: Item[], nameOf: (item: Item) => string, conversationId: string): Item[] {
  return items
    .map((item) => ({
      item,
      rank: createHash("sha256")
        .update(`${nameOf(item)}\0${conversationId}`)
        .digest("hex"),
    }))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1))
    .map(({ item }) => item);
}

/** Not `node:path`, since the paths may be another system's. */
function asFolder(path: string): string {
  return `${path}/`.replace(/[\\/]+/g, "/");
}
