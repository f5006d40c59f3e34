/** What the Chat Completions and Responses routes share: all but the shape of a request and of its answer. */
import { randomUUID } from "node:crypto";
import { type CompletionReason, type JsonObject, TurnwiseError, type Usage } from "@turnwise/transcript";
import type { SessionConfig } from "@turnwise/transcript/gateway";
import type { Access, Place, StartedTurn } from "../../access.ts";
import { errorResponse, finalErrorResponse, publicError, refusal } from "../../http/errors.ts";
import type { Outlet } from "../../http/sse.ts";
import { readBackTo } from "../../read-back.ts";
import type { Call } from "../../routes/route.ts";
import { type Exchange, textPart, toHistory } from "../messages.ts";
import { hasActed, relay } from "../relay.ts";
import { fingerprint, leaveMark, recognize } from "./recognize.ts";
import { findEarlierTry, noteRequest } from "./retries.ts";
import { type Delta, openaiTranslator } from "./translate.ts";

export interface OpenaiRequest {
  exchange: Exchange;
  options: SessionConfig & { output?: JsonObject; readOnly?: boolean };
  /** The fields of the body that may name the client's user. */
  body: { user?: unknown; safety_identifier?: unknown; stream?: boolean | null };
  /** Set when the client named the answer to go on from, in place of sending the history. */
  previous?: { id: string; place: Place };
}

/** A part of the answer. The last one has `ending`. */
export interface Piece {
  delta: Delta;
  ending?: { reason: CompletionReason; usage: Usage };
}

/** How one route words an answer. */
export interface Wording {
  /** The id by which a client may later refer to the answer. */
  answerId?: string;
  whole(last: Required<Piece>): JsonObject;
  events(pieces: AsyncIterable<Piece>): AsyncIterable<string>;
  errorEvent(error: JsonObject): string;
}

export async function answerOpenai(
  { access, request, stream, slowJson }: Call,
  asked: OpenaiRequest,
  wordingFor: (turn: StartedTurn) => Wording,
): Promise<Response> {
  const { exchange, options, body, previous } = asked;
  const { earlier, last, instructions } = exchange;
  const messages = last ? [...earlier, last] : earlier;
  const scope = scopeOf(asked, request.headers);
  const hash = fingerprint([...scope, options], messages);
  await access.recent.catchUp({ isThorough: false });
  const tried = await findEarlierTry(access, { hash, headers: request.headers, streams: Boolean(body.stream) });
  if (tried) return naming(tried, finalErrorResponse(alreadyStarted(tried)));

  const known = previous?.place ?? (earlier.length > 0 && (await recognize(access, fingerprint(scope, earlier))));
  const place = known || { conversationId: randomUUID(), history: toHistory(earlier) };
  const turn = await access.send(place, last?.parts, { ...options, instructions });
  access.awaited.add(turn.turnId);
  const wording = wordingFor(turn);
  const live = Boolean(body.stream) && !options.output;
  /** Whether sending the request again could do something twice. Until the turn is known to be over, it could. */
  let isFinal = true;

  async function* pieces(signal: AbortSignal): AsyncGenerator<Piece> {
    const release = (): void => void access.awaited.delete(turn.turnId);
    signal.addEventListener("abort", release);
    let sent = "";
    let final: Piece | undefined;
    try {
      await noteRequest(access, turn, { hash });
      for await (const piece of piecesOf(access, turn, live, signal)) {
        // Once a client has some of the answer it does not retry, so the same request is then its user's wish.
        if (sent === "" && piece.delta.content && !piece.ending)
          await noteRequest(access, turn, { hash, answered: true });
        sent += piece.delta.content ?? "";
        if (piece.ending) final = piece;
        else yield piece;
      }
    } catch (error) {
      const logged = (await readBackTo(turn.chat, turn.turnId).catch(() => undefined))?.turn;
      isFinal = !logged?.endedAt || hasActed(logged) || logged.status === "cancelled";
      throw error;
    } finally {
      if (signal.aborted) release();
      else await noteRequest(access, turn, { hash, answered: true }).finally(release);
      const withAnswer = (id?: string): string =>
        fingerprint(scope, [...messages, { id, role: "assistant", parts: textPart(sent) }]);
      const hashById = wording.answerId && withAnswer(wording.answerId);
      await leaveMark(access, turn.chat.id, { hash: withAnswer(), hashById, turnId: turn.turnId });
    }
    // Only now, so that the client's next request finds the mark.
    if (final) yield final;
  }

  async function whole(signal: AbortSignal): Promise<JsonObject> {
    for await (const { delta, ending } of pieces(signal)) if (ending) return wording.whole({ delta, ending });
    throw signal.reason;
  }

  async function streamed({ signal, send }: Outlet): Promise<void> {
    for await (const text of wording.events(pieces(signal))) await send(text);
  }

  const response = body.stream
    ? stream(streamed, {
        // The AI SDK retries a stream that fails before any text, unless the error has this type.
        failed: (error) =>
          wording.errorEvent({ ...publicError(error), type: isFinal ? "invalid_request_error" : "server_error" }),
      })
    : await slowJson(whole, { failed: (error) => (isFinal ? finalErrorResponse(error) : errorResponse(error)) });
  return naming(turn.chat.id, response);
}

/** Unless it is `live`, the only piece is the last, with the final message. */
async function* piecesOf(access: Access, turn: StartedTurn, live: boolean, signal: AbortSignal): AsyncGenerator<Piece> {
  const translate = openaiTranslator();
  for await (const update of relay(access, { turn, pauses: false, takesBack: live ? "none" : "any" }, signal)) {
    const delta = live ? translate(update) : undefined;
    if (delta) yield { delta };
    if (update.type !== "end") continue;
    const { event } = update;
    if (event.type === "turn.failed") throw TurnwiseError.from(event.error);
    if (event.type === "turn.cancelled") throw refusal("cancelled", "The turn was cancelled.", "Send it again.");
    if (live) return yield { delta: {}, ending: event };
    const { text, reasoning } = await turn.chat.turn(turn.turnId).result;
    const content = event.output === undefined ? text : JSON.stringify(event.output);
    yield { delta: { content, reasoning_content: reasoning || undefined }, ending: event };
  }
}

/** All that a request says of whose chat it is. The first two always have their place, as in the marks of version 0.1. */
function scopeOf({ body, exchange, previous }: OpenaiRequest, headers: Headers): unknown[] {
  const more = [exchange.instructions, body.safety_identifier, headers.get("x-openwebui-user-id"), previous?.id];
  return [body.user, headers.get("x-openwebui-chat-id"), ...(more.some(Boolean) ? more : [])];
}

function alreadyStarted(conversationId: string): TurnwiseError {
  return refusal(
    "conflict",
    `The same request has already begun to act in the conversation ${conversationId}, so this retry was not run.`,
    "See there what was done. To run it again, change the message, or wait until a minute after its end.",
  );
}

function naming(conversationId: string, response: Response): Response {
  response.headers.set("x-turnwise-conversation", conversationId);
  return response;
}
