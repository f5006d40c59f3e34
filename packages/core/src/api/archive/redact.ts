import { setTimeout as sleep } from "node:timers/promises";
import { types } from "node:util";
import { type EventBody, isDelta, type Part, type TurnwiseEvent } from "@turnwise/transcript";
import type { ConversationInfo, Lease } from "@turnwise/transcript/store";
import { isText } from "../../context/media.ts";
import { invalidInput, notFound } from "../../errors.ts";
import { loadBlobs, storeBlobs } from "../../log/blobs.ts";
import type { Runtime } from "../runtime.ts";
import { conflict, titleOf } from "../submit.ts";
import { quiet } from "./delete.ts";
import { erased, REDACTED, replaced } from "./erase.ts";
import { blobKeys, mapParts } from "./media.ts";
import { type Erasure, eraseSessions } from "./sessions.ts";

export { deleteConversation } from "./delete.ts";

/** Whole turns, every occurrence of some text, or both. */
export interface Redaction {
  turnIds?: readonly string[];
  text?: string | RegExp;
}

/** An idle conversation's lease is held only for a moment. */
const LEASE_WAIT_MS = 3000;

export async function redact(
  runtime: Runtime,
  { id }: ConversationInfo,
  { turnIds = [], text }: Redaction = {},
): Promise<Erasure> {
  const wellFormed = Array.isArray(turnIds) && (text === undefined || typeof text === "string" || types.isRegExp(text));
  if (!wellFormed || (turnIds.length === 0 && !text))
    throw invalidInput("There is nothing to redact.", "Give `turnIds` as a list, or `text` as a string or RegExp.");
  const { store } = runtime;
  const replace = replacer(text);
  if ((await store.commands(id)).some(({ type }) => type === "send")) throw busy();
  await quiet(runtime, id);
  const lease = await acquire(runtime, id);
  try {
    if (lease.conversation.status !== "idle") throw busy();
    const log = (await store.read(id)).filter((event) => !isDelta(event));
    const unknown = turnIds.find((turnId) => !log.some((event) => event.turnId === turnId));
    if (unknown !== undefined) throw notFound("turn", unknown);

    const touched = new Set(turnIds);
    const events: TurnwiseEvent[] = [];
    let tainted = false;
    for (const event of withoutEchoes(log, turnIds)) {
      const whole = turnIds.includes(event.turnId ?? "");
      const kept = whole
        ? erased(event)
        : text
          ? await mapParts(replaced(event, replace), (parts) => inTextFiles(runtime, id, parts, replace))
          : event;
      const changed = whole || JSON.stringify(kept) !== JSON.stringify(event);
      if (changed && event.turnId) touched.add(event.turnId);
      tainted ||= changed;
      const clean = kept && withoutDerived(kept, tainted, touched.has(event.turnId ?? ""));
      if (clean) events.push(clean);
    }

    for (const plugin of touched.size > 0 ? runtime.plugins : [])
      await plugin.erase?.({ conversationId: id, turnIds: [...touched] });
    const erasure = await eraseSessions(runtime.targets.providers, log, lease.conversation.cwd);
    await retitle(runtime, lease.conversation, log, events, replace);
    await store.rewrite(lease, { events, blobs: await blobKeys(events) });
    runtime.engine.forget(id);
    return erasure;
  } finally {
    await store.release(lease);
    await runtime.engine.wake(id);
  }
}

async function acquire({ store }: Runtime, conversationId: string): Promise<Lease> {
  for (const deadline = Date.now() + LEASE_WAIT_MS; Date.now() < deadline; await sleep(25)) {
    const lease = await store.acquire(conversationId, 60_000);
    if (lease) return lease;
  }
  throw busy();
}

/**
 * Later turns were given copies of what an erased turn left: its plan and memories of it in their prompts, and its
 * instructions by `continue()`. A section does not say where it came from, so all later ones go.
 */
function* withoutEchoes(log: readonly TurnwiseEvent[], turnIds: readonly string[]): Generator<TurnwiseEvent> {
  const instructions = new Set<string | undefined>();
  let later = false;
  for (const event of log) {
    const isErased = turnIds.includes(event.turnId ?? "");
    later ||= isErased && event.type === "turn.started";
    if (event.type === "turn.queued" && isErased) instructions.add(event.options.instructions);
    if (event.type === "turn.queued" && instructions.has(event.options.instructions))
      yield { ...event, options: { ...event.options, instructions: undefined } };
    else if (event.type !== "context.added" || !later) yield event;
  }
}

/** Summaries, sessions and signed reasoning made after the erased content may all hold it. */
function withoutDerived<Event extends EventBody>(
  event: Event,
  tainted: boolean,
  inTouchedTurn: boolean,
): Event | undefined {
  if (event.type === "activity.event") {
    const inner = withoutDerived(event.event, tainted, inTouchedTurn);
    return inner && { ...event, event: inner };
  }
  if (event.type === "session.bound") return { ...event, status: "stale", state: undefined };
  if (event.type === "context.compacted" && tainted) return undefined;
  return event.type === "step.completed" && (tainted || inTouchedTurn) ? { ...event, vendor: undefined } : event;
}

function replacer(text: Redaction["text"]): (value: string) => string {
  if (!text) return (value) => value;
  const pattern = typeof text === "string" ? text : new RegExp(text, `${text.flags.replace(/[gy]/g, "")}g`);
  return (value) => value.replaceAll(pattern, (match) => match && REDACTED);
}

async function inTextFiles<P extends Part>(
  { store }: Runtime,
  conversationId: string,
  parts: P[],
  replace: (value: string) => string,
): Promise<P[]> {
  const redacted = (await loadBlobs(store, conversationId, parts)).map((part) => {
    if (part.type !== "file" || !isText(part)) return part;
    const text = Buffer.from(part.data ?? "", "base64").toString();
    return replace(text) === text ? part : { ...part, data: Buffer.from(replace(text)).toString("base64") };
  });
  return storeBlobs(store, conversationId, redacted);
}

/** A title that was cut from the first message may hold half of the text, which no search would find. */
async function retitle(
  { store }: Runtime,
  { id, title }: ConversationInfo,
  before: TurnwiseEvent[],
  after: TurnwiseEvent[],
  replace: (value: string) => string,
): Promise<void> {
  const derived = (log: TurnwiseEvent[]): string | undefined =>
    titleOf(log.find((event) => event.type === "turn.queued")?.input ?? []);
  if (title !== undefined)
    await store.update(id, { title: title === derived(before) ? derived(after) : replace(title) });
}

function busy(): Error {
  return conflict("A turn of this conversation is unfinished.", "Wait for it or cancel it, then redact.");
}
