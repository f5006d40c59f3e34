import { readFile, stat } from "node:fs/promises";
import { relative, resolve, sep } from "node:path";
import { type Entry, emptyState, reduce, type TurnState, type TurnwiseEvent } from "@turnwise/transcript";
import type { Access } from "./access.ts";
import { realPathWithin } from "./folders.ts";
import { notFound, refusal } from "./http/errors.ts";
import { readBack } from "./read-back.ts";

const maxBytes = 64 * 2 ** 20;

/**
 * Reads a file only if the log says that this conversation wrote it, and only inside the conversation's folder.
 * With `turnId` it is the file as that turn left it.
 */
export async function readArtifact(
  access: Access,
  conversationId: string,
  { path, turnId }: { path: string; turnId?: string },
): Promise<Uint8Array> {
  const { chat, info } = await access.open(conversationId, "view");
  const folder = info.workdir ?? info.cwd ?? process.cwd();
  const wanted = resolve(folder, path);
  const isWriter = ({ entries }: TurnState): boolean =>
    pathsWritten(entries).some((each) => resolve(folder, each) === wanted);
  const keptAfter = (id: string): Promise<Uint8Array | undefined> =>
    chat.fileAfter(id, relative(folder, wanted).replaceAll(sep, "/"));
  // A turn that has ended is read alone, so a copy that was kept long ago is served without the turns since.
  const task = turnId === undefined ? undefined : await access.app.tasks.get(turnId, { owner: info.owner });
  if (task?.conversationId === conversationId && task.endedAt !== undefined) {
    const events: TurnwiseEvent[] = [];
    for await (const event of chat.turn(task.id)) events.push(event);
    const kept = reduce(emptyState(), events).turns.some(isWriter) && (await keptAfter(task.id));
    if (kept) return kept;
  }
  const { turns } = await readBack(chat, (tail) =>
    tail.turns.some((turn) => (turnId === undefined ? isWriter(turn) : turn.id === turnId)),
  );
  const writers = turns.filter(isWriter);
  if (turnId !== undefined) {
    if (!writers.some(({ id }) => id === turnId)) throw notFound("file that this turn wrote");
    const kept = await keptAfter(turnId);
    if (kept) return kept;
    if (writers.at(-1)?.id !== turnId)
      throw refusal(
        "not-found",
        "No copy was kept of the file as that turn left it.",
        "Take it from the last turn that wrote it.",
      );
  }
  const real = writers.length > 0 && (await realPathWithin([folder], wanted));
  const file = real ? await stat(real) : undefined;
  if (!real || !file?.isFile()) throw notFound("file in this conversation's folder");
  if (file.size > maxBytes) throw refusal("too-large", `The file is over ${maxBytes} bytes.`, "Open it on the server.");
  return readFile(real);
}

function pathsWritten(entries: Entry[]): string[] {
  return entries.flatMap((entry) => {
    if (entry.type === "marker") return entry.event.type === "artifact.created" ? [entry.event.artifact.path] : [];
    if (entry.type !== "activity") return [];
    const diffs = entry.activity.status === "completed" ? (entry.activity.diffs ?? []) : [];
    return [...diffs.map(({ path }) => path), ...pathsWritten(entry.trail?.entries ?? [])];
  });
}

/** The bytes are a model's or a user's, so no browser may run them on the gateway's origin. */
export function download(bytes: Uint8Array | ReadableStream<Uint8Array>): Response {
  const headers = {
    "content-type": "application/octet-stream",
    "content-disposition": "attachment",
    "content-security-policy": "sandbox; default-src 'none'",
  };
  return new Response(bytes as Uint8Array<ArrayBuffer>, { headers });
}
