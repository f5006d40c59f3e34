/** The way in: input is checked, shown to plugins, and posted to the conversation's inbox. */
import { isDeepStrictEqual } from "@turnwise/tools/gate";
import { type Budget, type EventBody, errorInfo, type Notice, type TurnOptions } from "@turnwise/transcript";
import type { NewConversation, Store } from "@turnwise/transcript/store";
import { conflict, notFound } from "../errors.ts";
import { toJson, toParts } from "../input.ts";
import { loadBlobs, storeBlobs } from "../log/blobs.ts";
import { type CommandOf, type ConversationHead, findCommand, findQueued, unfinishedSends } from "../log/lookup.ts";
import type { Input, ModelReference, SendOptions } from "../options.ts";
import { inheritanceIn } from "../schedule/continuation.ts";
import type { Caller } from "../schedule/senders.ts";
import { sandboxFor } from "../turn/auto.ts";
import { assertGiven } from "../turn/given.ts";
import { screen, screenText } from "../turn/hooks.ts";
import { turnInfo } from "../turn/info.ts";
import { withGrace } from "../waiting.ts";
import { checkProviderOptions } from "./provider-options.ts";
import type { Runtime } from "./runtime.ts";
import { changedOption, checkSendOptions, splitOptions } from "./send-options.ts";
import { createConversation, findConversation, type Wanted } from "./stored.ts";
import { nameAttempt, titleOf } from "./title.ts";

/** How long plugins get to finish screening the input after a cancel. If they accept it, the log keeps the message. */
export const SCREENING_GRACE_MS = 200;

export interface Submission {
  conversation: Wanted;
  /** Absent for `continue()` and for a direct call. */
  input?: Input;
  /** The turn that `continue()` goes on from, if not the last. */
  from?: string;
  call?: TurnOptions["call"];
  /** Set for `compact()`. */
  compacts?: true;
  options: SendOptions;
  /** The model to use if `options` names none. */
  model?: ModelReference;
  /** The conversation's budget. The turn's own is in `options`. */
  budget?: Budget;
  /** Set for the attempts of a `compare()`. */
  attempt?: { account: TurnOptions["account"]; source: ConversationHead; model: string };
}

export interface Accepted {
  /** The turn's events all come after this `seq`. */
  after: number;
  /** Whether the turn was already there. */
  joined: boolean;
}

export interface Signals {
  /** Aborts when the sender cancels the turn. */
  cancel: AbortSignal;
  /** Aborts when plugins should give up on it. */
  interrupt: AbortSignal;
}

export async function submit(
  runtime: Runtime,
  submission: Submission,
  caller: Caller,
  signals: Signals,
): Promise<Accepted> {
  const { conversation, input, call, options, attempt } = submission;
  const { store, engine } = runtime;
  const { turnId } = caller;
  checkSendOptions(options);
  checkProviderOptions(options.providerOptions, runtime);
  const parts = input === undefined ? [] : toParts(input);
  const found = await findConversation(store, conversation);
  const continues = input === undefined && !call && !submission.compacts;
  if (continues && !found?.lastSeq && (await unfinishedSends(store, conversation.id)).length === 0)
    throw notFound("turn to continue in the conversation", conversation.id);
  const repeated = found && options.key !== undefined ? await findSent(store, found.id, turnId) : undefined;

  const earlier = continues && found ? await inheritanceIn(store, engine.senders, found, submission.from) : undefined;
  const { options: kept, given } = splitOptions(
    { ...options, model: options.model ?? submission.model },
    runtime.registry,
    earlier,
  );
  if (!repeated) assertGiven(kept, given);
  sandboxFor(runtime.options, kept);
  const event = {
    type: "turn.queued" as const,
    input: parts,
    ...(submission.compacts && { origin: "compact" as const }),
    options: {
      ...kept,
      ...(attempt && { account: attempt.account }),
      ...(call && { call: toJson(call, "The input") }),
    },
  };
  const command: CommandOf<"send"> = {
    type: "send",
    id: turnId,
    event: continues ? { ...event, origin: "continue" } : event,
    context: given.context,
    ...(submission.budget && { budget: submission.budget }),
  };
  // Sending again with the same key starts no turn, so it skips `admit`, and no limit counts or refuses it.
  if (runtime.plugins.length > 0 && !call)
    await showToPlugins(runtime, command, found ?? conversation, {
      admit: !repeated,
      signal: AbortSignal.any([signals.cancel, signals.interrupt]),
    });

  const stored = found ?? (await createConversation(runtime, conversation, command.event.input));
  if (attempt) await nameAttempt(store, stored.id, attempt, command.event.input);
  // An import or a fork with no turns also takes its title from its first message.
  else if (found && found.lastSeq <= Number(found.workdir !== undefined) && found.title === undefined)
    await store.update(found.id, { title: titleOf(command.event.input) });
  command.event.input = await storeBlobs(store, stored.id, command.event.input);
  if (repeated) assertSameSend(repeated, command.event, options);
  // A repeat may bring another context, and the turn keeps its first.
  if (repeated) given.context = undefined;
  caller.given = given;
  engine.senders.remember(stored, turnId, given);
  if (repeated) return { after: repeated.seq === undefined ? stored.lastSeq : repeated.seq - 1, joined: true };

  if (signals.cancel.aborted) command.rejected ??= errorInfo(signals.cancel.reason);
  if (await post(runtime, stored.id, command, caller)) return { after: stored.lastSeq, joined: false };
  // Another process sent the same key just now.
  return submit(runtime, submission, caller, signals);
}

/** Resolves `false` if the turn was already there. */
async function post(
  { store, engine }: Runtime,
  conversationId: string,
  command: CommandOf<"send">,
  caller: Caller,
): Promise<boolean> {
  engine.stops.unstored.delete(command.id);
  try {
    // Set first, because a driver that is already running takes the turn as soon as it is posted.
    caller.sent = true;
    caller.sent = await store.post(conversationId, command);
    return caller.sent;
  } catch (error) {
    // The store may have taken it all the same, and its caller is about to hear that it failed.
    await engine.stops.post(conversationId, command.id, errorInfo(error)).catch(() => {});
    throw error;
  }
}

/** Leaves in the command what the plugins made of the input, or why they refused it. */
async function showToPlugins(
  runtime: Runtime,
  command: CommandOf<"send">,
  conversation: NewConversation,
  { admit, signal }: { admit: boolean; signal: AbortSignal },
): Promise<void> {
  const { id: turnId, event, context } = command;
  const { instructions, ...options } = event.options;
  const notices: Notice[] = [];
  const info = turnInfo(runtime, conversation, {
    ...options,
    turnId,
    context,
    signal,
    notice: (notice) => notices.push(notice),
  });
  const show = async (): Promise<Pick<typeof event, "input" | "options">> => {
    info.input = await loadBlobs(runtime.store, conversation.id, event.input);
    for (const plugin of admit ? runtime.plugins : []) await plugin.admit?.(info);
    return {
      options: instructions
        ? { ...options, instructions: await screenText(runtime, instructions, "instructions", info) }
        : options,
      input: info.input.length > 0 ? await screen(runtime, info.input, "input", info) : [],
    };
  };
  try {
    command.event = { ...event, ...(await withGrace(signal, SCREENING_GRACE_MS, show())) };
  } catch (error) {
    command.event = { ...event, input: [], options };
    command.rejected = errorInfo(signal.aborted ? signal.reason : error);
  }
  command.notices = [...notices];
}

type Sent = EventBody<"turn.queued"> & { seq?: number };

/** The inbox is asked first: a send leaves it only when its turn is in the log. */
async function findSent(store: Store, conversationId: string, turnId: string): Promise<Sent | undefined> {
  const posted = await findCommand(store, conversationId, "send", turnId);
  return (await findQueued(store, conversationId, turnId)) ?? posted?.event;
}

function assertSameSend(first: Sent, repeat: Sent, named: SendOptions): void {
  // The input and instructions of a turn that a plugin refused were never stored.
  if (first.input.length === 0 && !first.origin) return;
  // Do not compare options that were inherited from earlier turns: an unnamed model, or all that `continue()` left out.
  const names = Object.keys({ ...first.options, ...repeat.options }).filter(
    (name) => named[name as keyof SendOptions] !== undefined || (name !== "model" && !repeat.origin),
  );
  const option = changedOption(first.options, repeat.options, names);
  if (isDeepStrictEqual(first.input, repeat.input) && !option) return;
  const what = option ? `another \`${option}\`` : "other input";
  throw conflict(`The key "${named.key}" was already used with ${what}.`, "Use a new key for a new message.");
}
