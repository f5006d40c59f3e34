import type { JsonObject } from "@turnwise/transcript";
import type { ToolCall } from "@turnwise/transcript/provider";
import { type AssistantMessage, hasText } from "./history.ts";

/**
 * One block of a reply. Text and calls are in the log already, so only their places are kept, and in `fields` what
 * else the vendor wants back with them, such as its ids.
 */
export type Slot =
  | { type: "reasoning"; block: JsonObject }
  | { type: "text"; length: number; phase?: string; fields?: JsonObject }
  | { type: "call"; fields?: JsonObject };

/** Stored with a step whose vendor wants its signed reasoning back, unchanged and in its place. */
export interface SignedTurn {
  version: 1;
  slots: Slot[];
}

export type Piece =
  | { type: "reasoning"; block: JsonObject }
  | { type: "text"; text: string; phase?: string; fields?: JsonObject }
  | { type: "call"; call: ToolCall; fields?: JsonObject };

/** Nothing, if the text and the calls alone say it all. */
export function signedTurn(slots: Slot[]): SignedTurn | undefined {
  const matters = slots.some(
    (slot) => slot.type === "reasoning" || slot.fields || (slot.type === "text" && slot.phase),
  );
  return matters ? { version: 1, slots } : undefined;
}

/** The message in the order that its model made it, without blank text, or reasoning that nothing follows. */
export function piecesOf({ text, calls }: AssistantMessage, data: unknown): Piece[] {
  const turn = data as Partial<SignedTurn> | undefined;
  const slots = (turn?.version === 1 && turn.slots) || [];
  const length = slots.reduce((sum, slot) => sum + (slot.type === "text" ? slot.length : 0), 0);
  const isIntact = length === text.length && slots.filter(({ type }) => type === "call").length === calls.length;
  const plain: Slot[] = [{ type: "text", length: text.length }, ...calls.map((): Slot => ({ type: "call" }))];

  const pieces: Piece[] = [];
  let textEnd = 0;
  let callIndex = 0;
  for (const slot of isIntact ? slots : [...slots.filter(({ type }) => type === "reasoning"), ...plain]) {
    if (slot.type === "reasoning") pieces.push(slot);
    else if (slot.type === "call") pieces.push({ ...slot, call: calls[callIndex++] as ToolCall });
    else {
      const piece = text.slice(textEnd, textEnd + slot.length);
      textEnd += slot.length;
      if (hasText(piece)) pieces.push({ type: "text", text: piece, phase: slot.phase, fields: slot.fields });
    }
  }
  return pieces.slice(0, pieces.findLastIndex(({ type }) => type !== "reasoning") + 1);
}
