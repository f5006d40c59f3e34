/** The two ways to keep a failed provider's half answer from a client that cannot take text back. */
import type { TurnwiseEvent } from "@turnwise/transcript";
import { refusal } from "../http/errors.ts";
import type { Update } from "./updates.ts";

/**
 * Returns a function to be given each update, which throws when the turn goes on past a discarded answer that the
 * client still shows. A turn that fails there is left to report its own error.
 */
export function failAfterDiscard(isStillShown: (id: string) => boolean): (update: Update) => void {
  let spoiled = false;
  return (update) => {
    if (update.type === "text-discarded") spoiled ||= update.kind === "content" && isStillShown(update.id);
    const goesOn =
      update.type === "end"
        ? update.event.type === "turn.completed"
        : ["text", "call", "request"].includes(update.type);
    if (spoiled && goesOn)
      throw refusal(
        "stream-cut",
        "The provider abandoned the text that was just sent, and this protocol cannot take it back.",
        "Disregard that text, and ask again.",
      );
  };
}

/** Holds each message of the answer back until it is whole. Reasoning still streams. */
export function wholeMessages(updatesOf: (event: TurnwiseEvent) => Update[]): (event: TurnwiseEvent) => Update[] {
  const held = new Map<string, string>();
  return (event) =>
    updatesOf(event).flatMap((update): Update[] => {
      if (update.type === "text" && update.kind === "content") {
        held.set(update.id, (held.get(update.id) ?? "") + update.text);
        return [];
      }
      if (update.type === "text-discarded") return held.delete(update.id) ? [] : [update];
      if (update.type !== "text-end") return [update];
      const text = held.get(update.id);
      held.delete(update.id);
      return text === undefined ? [update] : [{ type: "text", kind: "content", id: update.id, text }, update];
    });
}
