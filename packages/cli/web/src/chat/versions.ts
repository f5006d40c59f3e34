import type { Version } from "@turnwise/transcript/gateway";

/** The conversations that hold the versions of one message, oldest first, and which of them is on show. */
export interface Siblings {
  ids: string[];
  index: number;
}

/** `afterTurnId` is the turn before the message, or `null` for the first. `undefined` if it has only one version. */
export function siblingsAt(
  versions: Version[],
  conversationId: string,
  afterTurnId: string | null,
): Siblings | undefined {
  const later = versions.filter((version) => version.afterTurnId === afterTurnId);
  if (!later[0]) return undefined;
  const ids = [later[0].sourceId, ...later.map((version) => version.conversationId)];
  // A conversation that branched further on shows the message of the one that it was copied from.
  let id: string | undefined = conversationId;
  while (id !== undefined && !ids.includes(id)) id = versions.find((each) => each.conversationId === id)?.sourceId;
  return { ids, index: id === undefined ? 0 : ids.indexOf(id) };
}
