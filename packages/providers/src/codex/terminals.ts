import type { AppServer } from "./server.ts";

/**
 * Ends the given commands, keyed by item id. An interrupt leaves them running as background terminals. Those of
 * earlier turns, such as a development server, stay. It never rejects.
 */
export async function endCommands(server: AppServer, commands: ReadonlyMap<string, { id: string }>): Promise<void> {
  const endIn = async (threadId: string): Promise<void> => {
    const all = await server.list<{ itemId: string; processId: string }>("thread/backgroundTerminals/list", {
      threadId,
    });
    const terminals = all.filter(({ itemId }) => commands.has(itemId));
    await Promise.all(
      terminals.map(({ processId }) => server.request("thread/backgroundTerminals/terminate", { threadId, processId })),
    );
  };
  await Promise.allSettled([...new Set([...commands.values()].map(({ id }) => id))].map(endIn));
}
