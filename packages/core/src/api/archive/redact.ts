import { isDeferred, isDelta, type TurnwiseEvent } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { ConversationInfo } from "@turnwise/transcript/store";
import { conflict, invalidInput, notFound } from "../../errors.ts";
import { holding } from "../../holds.ts";
import type { ConversationHead } from "../../log/lookup.ts";
import { eachPaced, filterPaced } from "../../pace.ts";
import { eraseSandboxes } from "../../turn/auto.ts";
import { folderOf } from "../../turn/info.ts";
import type { Runtime } from "../runtime.ts";
import { chatOf } from "./branches.ts";
import { eraseInPlugins, quiet } from "./delete.ts";
import { inMetadata, retitled, withoutDerived, withoutEchoes } from "./derived.ts";
import { erased, replaced, replacer } from "./erase.ts";
import { assertIdle, whileIdle } from "./idle.ts";
import { blobsInUse, mapParts } from "./media.ts";
import { inAttachments } from "./redact-attachments.ts";
import { type Erased, type Erasure, eraseSessions, merged } from "./sessions.ts";
import { untilErased } from "./sources.ts";
import { update } from "./update.ts";

// An import of it would slow every start.
const { types } = process.getBuiltinModule("node:util");

/** Whole turns, every occurrence of some text, or both. */
export interface Redaction {
  turnIds?: readonly string[] | undefined;
  text?: string | RegExp | undefined;
}

export async function redact(runtime: Runtime, stored: ConversationHead, what: Redaction = {}): Promise<Erasure> {
  checkOptionNames("redact", what, { turnIds: true, text: true }, "invalid-input");
  const { turnIds = [], text } = what;
  const wellFormed = Array.isArray(turnIds) && (text === undefined || typeof text === "string" || types.isRegExp(text));
  if (!wellFormed || (turnIds.length === 0 && !text))
    throw invalidInput("There is nothing to redact.", "Give `turnIds` as a list, or `text` as a string or RegExp.");
  const { store } = runtime;
  const ids = await chatOf(store, stored);
  for (const id of ids) {
    await assertIdle(store, id);
    assertNoneDeferred(await store.get(id));
  }
  const results = [await redactOne(runtime, stored.id, what)];
  for (const id of ids.filter((id) => id !== stored.id)) {
    const present = new Set((await store.read(id)).map(({ turnId }) => turnId));
    const shared = turnIds.filter((turnId) => present.has(turnId));
    if (text || shared.length > 0) results.push(await redactOne(runtime, id, { turnIds: shared, text }));
  }
  return merged(results);
}

async function redactOne(runtime: Runtime, id: string, { turnIds: named = [], text }: Redaction): Promise<Erased> {
  const { store } = runtime;
  const replace = replacer(text);
  await quiet(runtime, id);
  return whileIdle(runtime, id, async (lease) => {
    const log = await filterPaced(await store.read(id), (event) => !isDelta(event));
    assertNoneDeferred(lease.conversation);
    const turnIds = withDecisions(log, named);
    const logged = new Set(log.map(({ turnId }) => turnId));
    const unknown = turnIds.find((turnId) => !logged.has(turnId));
    if (unknown !== undefined) throw notFound("turn", unknown);

    const { title, metadata } = lease.conversation;
    const erasure = await eraseSessions(runtime.targets.providers, log, folderOf(lease.conversation).path);
    await eraseSandboxes(runtime.options, id);
    const wholeTurns = new Set(turnIds);
    const touched = new Set(turnIds);
    const events: TurnwiseEvent[] = [];
    let tainted = false;
    await eachPaced(withoutEchoes(log, turnIds), async (event) => {
      const whole = wholeTurns.has(event.turnId ?? "");
      const kept = whole
        ? erased(event)
        : text
          ? await mapParts(replaced(event, replace), (parts) => inAttachments(store, event, parts, replace, erasure))
          : event;
      const changed = whole || JSON.stringify(kept) !== JSON.stringify(event);
      if (changed && event.turnId) touched.add(event.turnId);
      tainted ||= changed;
      const clean = kept && withoutDerived(kept, erasure, tainted, touched.has(event.turnId ?? ""));
      if (clean) events.push(clean);
    });

    const files = log.flatMap((event) =>
      event.type === "files.changed" && !event.copied && touched.has(event.turnId ?? "") ? event.paths : [],
    );
    if (files.length > 0) erasure.left.push({ reason: "snapshots", files: [...new Set(files)] });

    const hold = { store, conversationId: id, blocks: "line", hasLease: true } as const;
    if (touched.size > 0)
      await holding(hold, () => eraseInPlugins(runtime, { conversationId: id, turnIds: [...touched] }));
    await update(store, lease.conversation, {
      title: retitled(title, log, events, replace),
      metadata: metadata && ((current) => inMetadata(current, replace)),
    });
    const consumed = (await store.commands(id)).flatMap((command) => (command.type === "context" ? command.id : []));
    if (consumed.length > 0) await store.append(lease, { after: lease.conversation.lastSeq, events: [], consumed });
    await store.rewrite(lease, { events, blobs: await blobsInUse(store, id, events) });
    runtime.engine.forget(id);
    return erasure;
  }).finally(() => untilErased(runtime.engine, id));
}

/** Refuses while a deferred call is open. After a redaction it would run with changed input, and no context. */
function assertNoneDeferred(conversation: ConversationInfo | undefined): void {
  if (conversation?.requests.some(isDeferred))
    throw conflict("A deferred call of this conversation awaits approval.", "Allow or deny it, then try again.");
}

/** The turn that carries out a deferred call repeats its input, so it goes with the turn that made the call. */
function withDecisions(log: readonly TurnwiseEvent[], turnIds: readonly string[]): string[] {
  const all = new Set(turnIds);
  for (const event of log)
    if (event.type === "turn.queued" && event.turnId && all.has(event.decided?.turnId ?? "")) all.add(event.turnId);
  return [...all];
}
