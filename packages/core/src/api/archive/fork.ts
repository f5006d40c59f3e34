import { isTurnEnd } from "@turnwise/transcript";
import { checkOptionNames, type Optional } from "@turnwise/transcript/options";
import type { ConversationInfo, NewConversation, Store } from "@turnwise/transcript/store";
import { invalidInput, notFound } from "../../errors.ts";
import { titleOf } from "../stored.ts";
import { copyInto, FIELDS } from "./copy.ts";

/** What is left out is taken from the original. */
export interface ForkOptions extends Optional<Omit<NewConversation, "hidden">> {
  /** The id of the first turn to leave out. */
  before?: string | undefined;
  /** The id of the last turn to keep. */
  through?: string | undefined;
}

export async function fork(
  { store }: { store: Store },
  source: ConversationInfo,
  options: ForkOptions,
): Promise<ConversationInfo> {
  checkOptionNames("fork", options, { ...FIELDS, before: true, through: true }, "invalid-input");
  const { before, through, ...wanted } = options;
  if (before !== undefined && through !== undefined)
    throw invalidInput("A fork has both `before` and `through`.", "Give one.");
  const log = await store.read(source.id);
  const order = log.filter(({ type }) => type === "turn.queued").map(({ turnId }) => turnId);
  const mark = before ?? through;
  if (mark !== undefined && !order.includes(mark)) throw notFound("turn", mark);

  const chosen = new Set(mark === undefined ? order : order.slice(0, order.indexOf(mark) + Number(mark === through)));
  const kept = new Set(log.filter((event) => isTurnEnd(event) && chosen.has(event.turnId)).map(({ turnId }) => turnId));
  if (through !== undefined) kept.add(through);
  const events = log.filter(({ turnId }) => kept.has(turnId));

  const [first] = log.filter((event) => event.type === "turn.queued");
  // A title that was cut from the first message goes where that message goes.
  const inherited =
    first && !kept.has(first.turnId) && source.title === titleOf(first.input) ? undefined : source.title;
  const { id, title = inherited, cwd = source.cwd, owner = source.owner, metadata = source.metadata } = wanted;
  const edited = log.findLast((event) => event.type === "turn.started" && event.turnId === before);
  return copyInto({ store }, { id, title, cwd, owner, metadata }, events, {
    blobs: (key) => store.getBlob(source.id, key),
    model: edited?.type === "turn.started" && !edited.route && edited.model.length > 0 ? edited.model : source.model,
  });
}
