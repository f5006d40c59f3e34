/** The way in: input is checked, shown to plugins, and posted to the conversation's inbox. */
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { toJsonSchema } from "@turnwise/tools/gate";
import {
  type Answer,
  type EventBody,
  errorInfo,
  type Notice,
  type OpenRequest,
  type Part,
  type TurnOptions,
  TurnwiseError,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import type { Command, ConversationInfo, NewConversation } from "@turnwise/transcript/store";
import { invalidInput, notFound } from "../errors.ts";
import { longId } from "../ids.ts";
import { toJson, toParts } from "../input.ts";
import { loadBlobs, storeBlobs } from "../log/blobs.ts";
import type { Input, SendOptions } from "../options.ts";
import { listOf } from "../targets.ts";
import { DEFAULT_MAX_STEPS } from "../turn/active-turn.ts";
import { screen, screenAnswer, screenText } from "../turn/hooks.ts";
import type { Runtime } from "./runtime.ts";

const TITLE_CHARACTERS = 80;

export interface Submission {
  conversation: NewConversation;
  turnId: string;
  /** Absent for `continue()` and for a direct call. */
  input?: Input;
  call?: TurnOptions["call"];
  options: SendOptions;
}

export interface Accepted {
  /** The turn's events all come after this `seq`. */
  after: number;
  /** Whether the turn was already there. */
  joined: boolean;
}

export async function submit(
  runtime: Runtime,
  { conversation, turnId, input, call, options }: Submission,
): Promise<Accepted> {
  const { store } = runtime;
  const continues = input === undefined && !call;
  const parts = input === undefined ? [] : toParts(input);
  const stored = await findConversation(runtime, conversation);
  if (continues && !stored?.lastSeq) throw notFound("turn to continue in the conversation", conversation.id);

  const notices: Notice[] = [];
  const kept = keptOptions(options, call);
  const command: Command = {
    type: "send",
    id: turnId,
    event: { type: "turn.queued", input: [], options: kept },
    notices,
    context: toJson(options.context, "`context`"),
  };
  if (continues) command.event.origin = "continue";
  try {
    const info = turnInfo(runtime, stored ?? conversation, turnId, { ...kept, context: command.context }, notices);
    // A repeat starts nothing, so no limit counts or refuses it.
    const admitting = call ? [] : runtime.plugins.filter((plugin) => plugin.admit);
    const repeats =
      admitting.length > 0 && stored && kept.key !== undefined && (await findSent(runtime, stored.id, turnId));
    for (const plugin of repeats ? [] : admitting) await plugin.admit?.({ ...info, input: parts });
    if (kept.instructions) kept.instructions = await screenText(runtime, kept.instructions, "instructions", info);
    command.event.input = await screened(runtime, parts, "input", info);
  } catch (error) {
    delete kept.instructions;
    command.rejected = errorInfo(error);
  }

  const { id, lastSeq } = stored ?? (await create(runtime, conversation, command.event.input));
  // One that was made empty, by an import or a fork, is named by its first message too.
  if (stored && lastSeq === 0 && stored.title === undefined)
    await store.update(id, { title: titleOf(command.event.input) });
  command.event.input = await storeBlobs(store, id, command.event.input);
  if (options.key === undefined) {
    await store.post(id, command);
    return { after: lastSeq, joined: false };
  }

  const earlier = await findSent(runtime, id, turnId);
  if (!earlier && (await store.post(id, command))) return { after: lastSeq, joined: false };
  if (!earlier) return submit(runtime, { conversation, turnId, input, call, options });
  // The input of a turn that a plugin refused was never stored.
  const refused = earlier.input.length === 0 && !earlier.origin;
  if (!refused && !isDeepStrictEqual(earlier.input, command.event.input)) {
    throw conflict(`The key "${options.key}" was already used with other input.`, "Use a new key for a new message.");
  }
  return { after: earlier.seq === undefined ? lastSeq : earlier.seq - 1, joined: true };
}

/** The inbox is asked first: a send leaves it only when its turn is in the log. */
async function findSent(
  runtime: Runtime,
  conversationId: string,
  turnId: string,
): Promise<(EventBody<"turn.queued"> & { seq?: number }) | undefined> {
  const posted = (await runtime.store.commands(conversationId)).find(({ id }) => id === turnId);
  return (await findQueued(runtime, conversationId, turnId)) ?? (posted?.type === "send" ? posted.event : undefined);
}

/** Resolves once the message is stored. It throws what a plugin throws, and the turn goes on without the message. */
export async function submitSteering(
  runtime: Runtime,
  conversation: NewConversation,
  turnId: string,
  input: Input,
): Promise<void> {
  const parts = toParts(input);
  const stored = await findConversation(runtime, conversation);
  const send = (await runtime.store.commands(conversation.id)).find(({ id }) => id === turnId);
  if (!stored || send?.type !== "send") {
    throw new TurnwiseError({
      code: "turn-ended",
      problem: "That turn is not running.",
      remedy: "Send the message as a new turn.",
    });
  }
  const notices: Notice[] = [];
  const info = turnInfo(runtime, stored, turnId, { ...send.event.options, context: send.context }, notices);
  const steering = await storeBlobs(runtime.store, stored.id, await screened(runtime, parts, "steering", info));
  recordNotices(runtime, info, notices);
  await runtime.post(stored.id, { type: "steer", id: longId(), turnId, input: steering, context: send.context });
}

/** Resolves to whether this answer was the first. It throws what a plugin throws, and the request stays open. */
export async function submitAnswer(runtime: Runtime, request: OpenRequest, given: Answer): Promise<boolean> {
  const { id: requestId, conversationId, turnId } = request;
  let answer = given;
  if (runtime.plugins.some(({ content }) => content)) {
    const stored = await runtime.store.get(conversationId);
    const send = (await runtime.store.commands(conversationId)).find(({ id }) => id === turnId);
    const options = send?.type === "send" ? { ...send.event.options, context: send.context } : {};
    const notices: Notice[] = [];
    const info = turnInfo(runtime, stored ?? { id: conversationId }, turnId, options, notices);
    answer = await screenAnswer(runtime, given, request, info);
    recordNotices(runtime, info, notices);
  }
  return runtime.post(conversationId, { type: "answer", id: `answer:${requestId}`, requestId, answer });
}

function recordNotices(runtime: Runtime, { conversationId, turnId }: TurnInfo, notices: Notice[]): void {
  if (notices.length > 0)
    runtime.record(conversationId, turnId, ...notices.map((notice) => ({ type: "notice" as const, ...notice })));
}

/** The stored conversation, which must agree with what the handle says of it. */
export async function findConversation(
  { store }: Runtime,
  wanted: NewConversation,
): Promise<ConversationInfo | undefined> {
  const stored = await store.get(wanted.id);
  if (stored) assertSame(stored, wanted);
  return stored;
}

export async function findQueued(
  { store }: Runtime,
  conversationId: string,
  turnId: string,
): Promise<TurnwiseEvent<"turn.queued"> | undefined> {
  const [event] = (await store.scan({ types: ["turn.queued"], conversationId, turnId, limit: 1 })).items;
  return event?.type === "turn.queued" ? event : undefined;
}

export function titleOf(parts: readonly Part[]): string | undefined {
  const text = parts.find((part) => part.type === "text")?.text;
  return text?.trimStart().slice(0, TITLE_CHARACTERS).toWellFormed().replace(/\s+/g, " ").trim();
}

export function turnInfo(
  runtime: Runtime,
  { id: conversationId, cwd = process.cwd(), owner, metadata = {} }: NewConversation,
  turnId: string,
  {
    model = [],
    maxSteps,
    actor,
    context,
    signal = new AbortController().signal,
  }: TurnOptions & Pick<SendOptions, "context" | "signal">,
  notices: Notice[],
): TurnInfo {
  const steps = maxSteps ?? runtime.options.maxSteps ?? DEFAULT_MAX_STEPS;
  return {
    conversationId,
    turnId,
    cwd,
    owner,
    actor,
    context,
    metadata,
    input: [],
    model,
    maxSteps: steps,
    signal,
    notice: (notice) => notices.push(notice),
  };
}

async function screened(
  runtime: Runtime,
  parts: Part[],
  source: "input" | "steering",
  info: TurnInfo,
): Promise<Part[]> {
  if (parts.length === 0) return parts;
  info.input = await loadBlobs(runtime.store, info.conversationId, parts);
  return screen(runtime, info.input, source, info);
}

async function create({ store }: Runtime, wanted: NewConversation, input: readonly Part[]): Promise<ConversationInfo> {
  const { conversation } = await store.create({ ...wanted, cwd: wanted.cwd ?? process.cwd(), title: titleOf(input) });
  assertSame(conversation, wanted);
  return conversation;
}

function assertSame(stored: ConversationInfo, { id, cwd, owner }: NewConversation): void {
  if (owner !== undefined && owner !== stored.owner) {
    throw conflict(`The conversation "${id}" has another owner.`, "Use another id.");
  }
  if (cwd !== undefined && stored.cwd !== undefined && cwd !== resolve(stored.cwd)) {
    throw conflict(
      `The conversation "${id}" works in ${stored.cwd}, not in ${cwd}.`,
      "Leave `cwd` out, or fork it with another.",
    );
  }
}

function keptOptions(
  { model, instructions, tools, maxSteps, settings, output, actor, key }: SendOptions,
  call: TurnOptions["call"],
): TurnOptions {
  const references = model === undefined ? undefined : listOf(model);
  if (references?.length === 0 || references?.some((reference) => typeof reference !== "string")) {
    throw invalidInput("`model` names no model.", 'Pass "provider", "provider/model" or a list of those.');
  }
  return toJson(
    {
      model: references,
      instructions,
      tools: tools?.map((tool) => (typeof tool === "string" ? tool : tool.name)),
      maxSteps: maxSteps && Math.min(maxSteps, Number.MAX_SAFE_INTEGER),
      settings,
      output: output && toJsonSchema(output),
      actor,
      key,
      call,
    },
    "An option",
  );
}

export function conflict(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "conflict", problem, remedy });
}
