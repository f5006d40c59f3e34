import type { Part, TurnState } from "@turnwise/transcript";

/** A message. A `File` or `Blob`, such as a pasted image, is uploaded with it. */
export type Input = string | readonly (string | Part | Blob)[];

export async function toParts(input: Input): Promise<Part[]> {
  const pieces = typeof input === "string" ? [input] : input;
  return Promise.all(pieces.filter((piece) => piece !== "").map(toPart));
}

/** All that the user said in a turn: its message, and those that steered it. */
export function saidIn({ input, entries }: TurnState): Part[] {
  const events = entries.flatMap((entry) => (entry.type === "marker" ? entry.event : []));
  return [...input, ...events.flatMap((event) => (event.type === "input.added" && !event.origin ? event.input : []))];
}

async function toPart(piece: string | Part | Blob): Promise<Part> {
  if (typeof piece === "string") return { type: "text", text: piece };
  if (!("arrayBuffer" in piece)) return piece;
  return {
    type: piece.type.startsWith("image/") ? "image" : "file",
    mediaType: piece.type || "application/octet-stream",
    name: (piece as Partial<File>).name,
    data: toBase64(new Uint8Array(await piece.arrayBuffer())),
  };
}

function toBase64(bytes: Uint8Array): string {
  let binary = "";
  // In slices, since a call takes only so many arguments.
  for (let at = 0; at < bytes.length; at += 0x8000) binary += String.fromCharCode(...bytes.subarray(at, at + 0x8000));
  return btoa(binary);
}
