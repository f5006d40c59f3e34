import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import type { Entry } from "@turnwise/transcript";
import type { Access } from "./access.ts";
import { realPathWithin } from "./folders.ts";
import { notFound, refusal } from "./http/errors.ts";

const maxBytes = 64 * 2 ** 20;

/** Reads a file only if the log says that this conversation wrote it, and only inside the conversation's folder. */
export async function readArtifact(access: Access, conversationId: string, path: string): Promise<Uint8Array> {
  const { chat, info } = await access.open(conversationId, "view");
  const folder = info.workdir ?? info.cwd ?? process.cwd();
  const wanted = resolve(folder, path);
  const written = (await chat.state()).turns.flatMap(({ entries }) => pathsWritten(entries));
  const real = written.some((each) => resolve(folder, each) === wanted) && (await realPathWithin([folder], wanted));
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
