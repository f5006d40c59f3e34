import { isDeepStrictEqual } from "node:util";
import { isTurnwiseError, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { Command, ConversationInfo, Store } from "@turnwise/transcript/store";

/** The counts so far. The copy is whole only if `problems` is empty at the end. */
export interface CopyReport {
  /** How many were verified in the target, with those that an earlier run had copied. */
  conversations: number;
  events: number;
  blobs: number;
  /** What could not be copied, and why. The rest was. */
  problems: { conversationId: string; problem: string }[];
}

interface Contents {
  info: Omit<ConversationInfo, "revision">;
  events: TurnwiseEvent[];
  commands: Command[];
}

const LEASE_MS = 600_000;

/**
 * Copies every conversation with its attachments and inbox, then reads each back and compares it with the source.
 * Each arrives whole or not at all. It overwrites nothing and changes no conversation in the source,
 * so a run that was cut off can be repeated.
 */
export async function copyStore(
  source: Store,
  target: Store,
  onProgress?: (report: CopyReport) => void,
): Promise<CopyReport> {
  const report: CopyReport = { conversations: 0, events: 0, blobs: 0, problems: [] };
  const startedAt = Date.now();
  const seen = new Set<string>();
  const visit = async ({ id }: ConversationInfo): Promise<void> => {
    seen.add(id);
    const problem = await copyConversation(source, target, id, report);
    if (problem) report.problems.push({ conversationId: id, problem });
  };
  let cursor: string | undefined;
  do {
    const page = await source.list({ hidden: true, limit: 8, cursor });
    await Promise.all(page.items.map(visit));
    onProgress?.(report);
    cursor = page.cursor;
  } while (cursor);

  // A conversation that is written to moves to the top of the list, where the pages above would miss it.
  const [latest] = (await source.list({ hidden: true, limit: 1 })).items;
  if (latest && (!seen.has(latest.id) || (latest.updatedAt > startedAt && latest.updatedAt <= Date.now()))) {
    throw new TurnwiseError({
      code: "conflict",
      problem: "The source was written to during the copy, which may therefore be incomplete.",
      remedy: "Stop the programs that use it, and copy again.",
    });
  }
  return report;
}

async function copyConversation(
  source: Store,
  target: Store,
  id: string,
  report: CopyReport,
): Promise<string | undefined> {
  const lease = await source.acquire(id, LEASE_MS);
  if (!lease) return "A process is running a turn in it. Stop that process and copy again.";
  try {
    const original = await contentsOf(source, id);
    const { status, model, startedAt, workdir, requests, waitingTurns, createdAt, updatedAt, lastSeq, ...fields } =
      original.info;
    const summary = {
      status,
      requests,
      ...(waitingTurns && { waitingTurns }),
      ...(model && { model }),
      ...(workdir && { workdir }),
      ...(startedAt !== undefined && { startedAt }),
    };
    const { events, commands } = original;
    const blobs = new Map<string, Uint8Array>();
    for (const key of blobKeys(original)) {
      const bytes = await source.getBlob(id, key);
      if (bytes) blobs.set(key, bytes);
    }
    const log = { events, summary, blobs, commands, original: { createdAt, updatedAt, lastSeq } };
    const { created } = await target.create(fields, log);

    let same = isSame(await contentsOf(target, id), original);
    for (const [key, bytes] of blobs) {
      const stored = await target.getBlob(id, key);
      same &&= stored !== undefined && Buffer.compare(stored, bytes) === 0;
    }
    if (!same && created) return "It did not read back as written. A worker on the target may have gone on with it.";
    if (!same) return "The target holds something else under this id. Delete it there to have it copied again.";
    report.conversations++;
    report.events += events.length;
    report.blobs += blobs.size;
    return undefined;
  } catch (error) {
    if (!isTurnwiseError(error, "store-damaged")) throw error;
    return error.message;
  } finally {
    await source.release(lease);
  }
}

async function contentsOf(store: Store, id: string): Promise<Contents> {
  const [found, events, commands] = await Promise.all([store.get(id), store.read(id), store.commands(id)]);
  const { revision: _revision, ...info } = found as ConversationInfo;
  return { info, events, commands };
}

/** Events are compared as text, which copes with deeper nesting. Stores keep the order of all but the envelope's keys. */
function isSame(a: Contents, b: Contents): boolean {
  const textOf = (event: TurnwiseEvent): string =>
    JSON.stringify(
      Object.entries(event)
        .filter(([, value]) => value !== undefined)
        .sort(([x], [y]) => (x < y ? -1 : 1)),
    );
  return isDeepStrictEqual([a.info, a.commands, a.events.map(textOf)], [b.info, b.commands, b.events.map(textOf)]);
}

/** Parts nest in many kinds of event, so every `blob` field counts. One that names nothing is passed over. */
function blobKeys({ events, commands }: Contents): Set<string> {
  const keys = new Set<string>();
  // Not recursive, since a tool's result may be deeply nested.
  const values: object[] = [events, commands];
  for (const value of values) {
    if ("blob" in value && typeof value.blob === "string") keys.add(value.blob);
    for (const inner of Object.values(value)) if (typeof inner === "object" && inner !== null) values.push(inner);
  }
  return keys;
}
