import { isDeepStrictEqual } from "@turnwise/tools/gate";
import { parsePartial, type TurnwiseEvent } from "@turnwise/transcript";
import { invalidInput } from "../errors.ts";

/**
 * Each partial parses the whole text again. Past this length, the text is parsed only after it has grown by `GROWTH`,
 * so that the total work stays linear.
 */
const EAGER_CHARACTERS = 4096;
const GROWTH = 1 + 1 / 32;

/** The answer so far, each time that it changes. After a repair or a failover it starts again. */
export async function* partialsOf(events: AsyncIterable<TurnwiseEvent>): AsyncGenerator<unknown, void> {
  let item = { id: "", text: "", readAt: 0 };
  let shown: unknown;
  for await (const event of events) {
    if (event.type === "turn.queued" && !event.options.output)
      throw invalidInput("This turn has no `output`, so it has no partials.", "Send it with an `output` schema.");
    let value: unknown;
    if (event.type === "content.delta") {
      if (event.itemId !== item.id) item = { id: event.itemId, text: "", readAt: 0 };
      item.text += event.text;
      if (item.text.length > EAGER_CHARACTERS && item.text.length < item.readAt * GROWTH) continue;
      item.readAt = item.text.length;
      value = parsePartial(item.text);
    } else if (event.type === "item.completed" && event.kind === "content") value = parsePartial(event.text);
    else if (event.type === "turn.completed") value = event.output;
    else if (shown instanceof Object && isRestart(event, item.id)) value = Array.isArray(shown) ? [] : {};
    else if (shown !== undefined && isRestart(event, item.id)) value = "";
    if (value === undefined || isDeepStrictEqual(value, shown)) continue;
    shown = value;
    yield structuredClone(value);
  }
}

function isRestart(event: TurnwiseEvent, itemId: string): boolean {
  return event.type === "input.added" || (event.type === "item.discarded" && event.itemId === itemId);
}
