/** What a message does in a conversation that exists: it starts a turn, steers one, or answers a question. */
import { type UseConversation, useClient } from "@turnwise/react";
import { isDeferred, isTurnwiseError, type Part, type TurnState } from "@turnwise/transcript";
import type { Standing } from "../../../src/workspace/api.ts";
import { textOf } from "../format.ts";
import { answerRequest } from "../transcript/answering.ts";
import { useWorkspace } from "../workspace.tsx";
import { type Choice, configOf } from "./choice.ts";
import type { Message, MessageDraft } from "./message-draft.ts";
import { expansionOf, inputOf, refusalOf, whenAccepted } from "./sending.ts";

interface Sender {
  send(message: Message): Promise<void>;
  purpose?: { placeholder: string; label: string };
}

/** Those that Stop ends. A turn that waits for a time has a button of its own. */
export function turnsAtWork(turns: TurnState[]): TurnState[] {
  return turns.filter(({ endedAt, waitsUntil }) => endedAt === undefined && waitsUntil === undefined);
}

function isHeldTo({ readOnly, auto }: TurnState["options"], trust: Choice["trust"]): boolean {
  return readOnly || (trust !== "read-only" && Boolean(auto) === (trust === "auto"));
}

export function useSend(
  id: string,
  { state }: UseConversation,
  { choice, save }: { choice: Choice; save(): Promise<void> },
  draft: MessageDraft,
): Sender {
  const client = useClient();
  const { nameOf } = useWorkspace();
  const atWork = turnsAtWork(state.turns);
  const cards = state.requests.filter((request) => !isDeferred(request) && request.kind !== "result");
  const [card] = cards;
  const isAnswer = cards.length === 1 && card?.kind === "question" && card.questions.length === 1;
  // A message that steers runs with its turn's agent and rules, so one that is meant for others waits behind it.
  const steers =
    atWork.length > 0 &&
    // Only a turn of its own expands a command.
    !draft.text.trimStart().startsWith("/") &&
    atWork.every(
      ({ options }) => (options.model ?? state.model)?.[0] === choice.model && isHeldTo(options, choice.trust),
    );

  async function hasArrived({ key, text, steeredAfter }: Message): Promise<boolean> {
    if (state.turns.some((turn) => turn.options.key === key && !refusalOf(turn))) return true;
    if (steeredAfter === undefined) return false;
    const { steering } = await client.request<Standing>("/api/workspace/standing", { query: { conversationId: id } });
    const { events } = await client.request<{ events: { input?: Part[] }[] }>(
      `/api/conversations/${encodeURIComponent(id)}/events`,
      { query: { after: steeredAfter } },
    );
    return [...steering, ...events].some(({ input }) => input && textOf(input) === text.trim());
  }

  async function start(message: Message): Promise<void> {
    const options = {
      ...configOf(choice),
      ...expansionOf(message.text),
      readOnly: choice.trust === "read-only" || undefined,
      key: message.key,
    };
    await whenAccepted(client, await client.send(id, await inputOf(message), options), () => draft.change({}));
  }

  async function steer(message: Message): Promise<void> {
    draft.change({ key: message.key, steeredAfter: state.cursor });
    await client
      .steer(id, await inputOf(message))
      .catch((error) => (isTurnwiseError(error, "turn-ended") ? start(message) : Promise.reject(error)));
  }

  async function send(message: Message): Promise<void> {
    await save();
    if (await hasArrived(message)) return;
    if (!card) return steers ? steer(message) : start(message);
    if (isAnswer && message.files.length === 0)
      return answerRequest(client, card, { decision: "allow", answers: [[message.text.trim()]] });
    document.querySelector<HTMLElement>(".request")?.focus();
    throw new Error("Answer the card above first. Your message stays here.");
  }

  if (isAnswer) return { send, purpose: { placeholder: "Answer the question", label: "Send answer" } };
  if (card) return { send, purpose: { placeholder: "Answer the card above first", label: "Send" } };
  if (steers) return { send, purpose: { placeholder: "Steer it while it works", label: "Steer" } };
  if (atWork.length === 0) return { send };
  return { send, purpose: { placeholder: `Message ${nameOf(choice.model ?? "")} after this turn`, label: "Send" } };
}
