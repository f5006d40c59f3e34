/** A client owns its list of messages. This compares that list with the log, to find where the next turn belongs. */
import { hash } from "node:crypto";
import type { TurnState } from "@turnwise/transcript";
import { type ClientMessage, textOf } from "./messages.ts";

/** A copy of a conversation up to a turn, or one that has only the client's history. */
export type Branch = { before: string | undefined } | "from-history";

/** A user's message and the answers to it. A greeting at the start of a chat has no `asked`. */
interface ClientRound {
  asked?: ClientMessage;
  answers: ClientMessage[];
}

/** A turn, and those that continued it. */
type LogRound = [TurnState, ...TurnState[]];

/** A turn's key says which message it was made from, since a plugin may have changed the text in the log. */
export function keyFor(message: ClientMessage, runId: string | undefined): string {
  return `message:${message.id}#${checksum(message.parts)}.${checksum(runId ?? "")}`;
}

/** Version 0.1 stored only the id. */
export function messageIn({
  options: { key = "" },
}: Pick<TurnState, "options">): { id: string; checksum?: string } | undefined {
  const [, id, sum] = /^message:(.*?)(?:#([\w-]{4})\.[\w-]{4})?$/s.exec(key) ?? [];
  return id === undefined ? undefined : { id, checksum: sum };
}

/** Short, so that it cannot be used to guess a text that was redacted. */
function checksum(value: unknown): string {
  return hash("sha256", JSON.stringify(value), "base64url").slice(0, 4);
}

/**
 * No branch if the log holds just what the list does. A copy, which keeps its tool calls, if the list is the start of
 * the log. Otherwise a branch with the list's own text. Turns that came by another route stay, listed or not.
 */
export function branchForList(turns: TurnState[], earlier: ClientMessage[]): Branch | undefined {
  const listed = clientRounds(earlier);
  let matched = 0;
  for (const round of logRounds(turns)) {
    const [turn] = round;
    const next = listed[matched];
    if (next && isSameMessage(turn, next.asked) && isSameAnswer(round, next.answers)) matched++;
    else if (isFromList(turn)) return next ? "from-history" : { before: turn.id };
  }
  return matched < listed.length ? "from-history" : undefined;
}

function clientRounds(messages: ClientMessage[]): ClientRound[] {
  const rounds: ClientRound[] = [];
  for (const message of messages) {
    const isEmpty = message.parts.length === 0;
    if (message.role === "user") rounds.push(...(isEmpty ? [] : [{ asked: message, answers: [] }]));
    else if (rounds.length > 0) rounds.at(-1)?.answers.push(message);
    else if (!isEmpty) rounds.push({ answers: [message] });
  }
  return rounds;
}

function logRounds(turns: TurnState[]): LogRound[] {
  const rounds: LogRound[] = [];
  for (const turn of turns) {
    if (turn.origin && rounds.length > 0) rounds.at(-1)?.push(turn);
    else rounds.push([turn]);
  }
  return rounds;
}

/** Whether a client sent it, as its new message or in a history that was imported. An imported turn has no model. */
function isFromList(turn: TurnState): boolean {
  const isImported = turn.status === "completed" && turn.model === undefined && !turn.options.call;
  return isImported || messageIn(turn) !== undefined;
}

function isSameMessage(turn: TurnState, { id, parts }: Partial<ClientMessage> = {}): boolean {
  const sent = messageIn(turn);
  if (sent && (sent.checksum ? sent.checksum === checksum(parts ?? []) : sent.id === id)) return true;
  const logged = textOf({ parts: turn.input });
  if (!sent?.checksum && isRedacted(logged)) return true;
  // A client that loaded the chat from the log has the log's text, which says nothing of a changed attachment.
  const isComparable = !sent || turn.input.every(({ type }) => type === "text");
  return isComparable && logged === textOf({ parts: parts ?? [] }) && turn.input.length === (parts?.length ?? 0);
}

/** A client that left early has only the start of an answer, and what it has of a turn that broke off is anyone's guess. */
function isSameAnswer(round: LogRound, answers: ClientMessage[]): boolean {
  if (round.some(({ status }) => status !== "completed")) return true;
  const logged = round
    .flatMap(({ entries }) => entries.map((entry) => (entry.type === "content" ? entry.text : "")))
    .join("");
  if (answers.length === 0) return logged === "";
  return isRedacted(logged) || withoutSpace(logged).startsWith(withoutSpace(answers.map(textOf).join("")));
}

/** The client still has what was redacted from the log, and must not bring it back as a difference. */
function isRedacted(text: string): boolean {
  return text.includes("[redacted");
}

function withoutSpace(text: string): string {
  return text.replace(/\s+/g, "");
}
