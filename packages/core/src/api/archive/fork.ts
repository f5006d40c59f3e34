import { resolve } from "node:path";
import { type EventBody, isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";
import { checkOptionNames, type Optional } from "@turnwise/transcript/options";
import type { NewConversation } from "@turnwise/transcript/store";
import { conflict, invalidInput, notFound } from "../../errors.ts";
import { longId } from "../../ids.ts";
import { checkId } from "../../input.ts";
import type { ConversationHead } from "../../log/lookup.ts";
import type { Isolate } from "../../options.ts";
import { eachPaced, filterPaced } from "../../pace.ts";
import type { Services } from "../../turn/services.ts";
import { abandon, isolate, snapshotFor } from "../files.ts";
import { titleOf } from "../title.ts";
import { copyInto, FIELDS } from "./copy.ts";

/** What is left out is taken from the original. */
export interface ForkOptions extends Optional<Omit<NewConversation, "hidden">> {
  /** The id of the first turn to leave out. */
  before?: string | undefined;
  /** The id of the last turn to keep. */
  through?: string | undefined;
  /** Gives it a folder of its own, with the files as they were at that turn. Otherwise it shares the original's. */
  isolate?: Isolate | undefined;
}

export async function fork(
  services: Services,
  source: ConversationHead,
  options: ForkOptions,
  snapshot?: string,
): Promise<ConversationHead> {
  checkOptionNames("fork", options, { ...FIELDS, before: true, through: true, isolate: true }, "invalid-input");
  const { store } = services;
  const { before, through, isolate: how, ...wanted } = options;
  if (before !== undefined && through !== undefined)
    throw invalidInput("A fork has both `before` and `through`.", "Give one.");
  const log = await store.read(source.id);
  const order = await turnOrder(log);
  const mark = before ?? through;
  if (mark !== undefined && !order.includes(mark)) throw notFound("turn", mark);

  const chosen = new Set(mark === undefined ? order : order.slice(0, order.indexOf(mark) + Number(mark === through)));
  const kept = new Set<string | undefined>();
  await eachPaced(log, (event) => isTurnEnd(event) && chosen.has(event.turnId) && kept.add(event.turnId));
  if (through !== undefined) kept.add(through);
  // An undo belongs to no turn. A fork of the whole conversation keeps it, so that its provider is told too.
  const hasUndo = mark === undefined;
  const events = await filterPaced(
    log,
    ({ type, turnId }) =>
      kept.has(turnId) || (!turnId && type.startsWith("budget.")) || (hasUndo && type === "files.undone"),
  );

  const first = log.find((event) => event.type === "turn.queued");
  // If the title was made from the first message, a fork without that message does not get the title either.
  const inherited =
    first && !kept.has(first.turnId) && source.title === titleOf(first.input) ? undefined : source.title;
  const {
    id = longId(),
    title = inherited,
    cwd = source.cwd,
    owner = source.owner,
    metadata = source.metadata,
  } = wanted;
  const edited = log.findLast((event) => event.type === "turn.started" && event.turnId === before);
  const { workdir } = source;
  let folder: EventBody<"folder.isolated"> | undefined =
    workdir && wanted.cwd === undefined ? { type: "folder.isolated", workdir } : undefined;
  if (how) {
    // Isolating under a taken id would hand out that conversation's folder.
    if (await store.get(checkId(id)))
      throw conflict(`There is already a conversation "${id}".`, "Choose another id, or leave it out.");
    const from = {
      conversationId: source.id,
      snapshot: snapshot ?? (await snapshotFor(services, source, log, options)),
    };
    folder = await isolate(services, { conversationId: id, path: resolve(cwd ?? ".") }, how, from);
  }
  const copying = copyInto({ store }, { id, title, cwd, owner, metadata }, events, {
    folder,
    blobs: (key) => store.getBlob(source.id, key),
    model: edited?.type === "turn.started" && !edited.route && edited.model.length > 0 ? edited.model : source.model,
  });
  return how ? copying.catch((error) => abandon(services, id, error)) : copying;
}

/** Turns as they were sent, except that one sent with `at` comes after those that ran before it. */
async function turnOrder(log: readonly TurnwiseEvent[]): Promise<(string | undefined)[]> {
  const order: (string | undefined)[] = [];
  const timed = new Set<string | undefined>();
  let lastStarted: string | undefined;
  await eachPaced(log, (event) => {
    const { turnId } = event;
    if (event.type === "turn.queued") order.push(turnId);
    if (event.type === "turn.queued" && event.options.at !== undefined) timed.add(turnId);
    if (event.type !== "turn.started") return;
    if (timed.has(turnId)) {
      order.splice(order.lastIndexOf(turnId), 1);
      order.splice(order.lastIndexOf(lastStarted) + 1, 0, turnId);
    }
    lastStarted = turnId;
  });
  return order;
}

/** Isolated forks that all start from one snapshot: all of them, or none. */
export async function forkEach(
  services: Services,
  source: ConversationHead,
  count: number,
  isolate: Isolate,
): Promise<ConversationHead[]> {
  const snapshot = await snapshotFor(services, source, [], {});
  const forking = Array.from({ length: count }, () => fork(services, source, { isolate }, snapshot));
  const results = await Promise.allSettled(forking);
  if (results.some(({ status }) => status === "rejected")) {
    for (const { id } of results.flatMap((result) => (result.status === "fulfilled" ? result.value : [])))
      await Promise.allSettled([services.options.files?.erase(id), services.store.delete(id)]);
  }
  return Promise.all(forking);
}
