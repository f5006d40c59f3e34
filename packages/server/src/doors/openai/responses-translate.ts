/** An answer as OpenAI's Responses API words it: one message, with one text part. */
import type { JsonObject, Usage } from "@turnwise/transcript";
import type { StartedTurn } from "../../access.ts";
import { notFound } from "../../http/errors.ts";
import { data } from "../../http/sse.ts";
import type { Piece, Wording } from "./answer.ts";

const incompleteReasons = { length: "max_output_tokens", "step-limit": "max_output_tokens", refusal: "content_filter" };

/** The id of a response or of its message holds its place in the log, so nothing else has to be stored. */
export function turnNamedBy(id: string): { conversationId: string; turnId: string } {
  const [, conversationId, turnId] = /^(?:resp|msg)_([\w-]{36})_(\w{1,64})$/.exec(id) ?? [];
  if (!conversationId || !turnId) throw notFound("response");
  return { conversationId, turnId };
}

export function responseWording({ chat, turnId }: StartedTurn, model: string): Wording {
  const answerId = `msg_${chat.id}_${turnId}`;
  const head = {
    id: `resp_${chat.id}_${turnId}`,
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    model,
  };
  const textPart = (text: string): JsonObject => ({ type: "output_text", text, annotations: [] });
  const message = (status: string, content: JsonObject[]): JsonObject => ({
    type: "message",
    id: answerId,
    role: "assistant",
    status,
    content,
  });
  let sequence = 0;
  const event = (type: string, rest: JsonObject): string =>
    `event: ${type}\n${data({ type, sequence_number: sequence++, ...rest })}`;

  function ended(text: string, { reason, usage }: Required<Piece>["ending"]): JsonObject & { output: JsonObject[] } {
    const status = reason === "done" ? "completed" : "incomplete";
    return {
      ...head,
      status,
      error: null,
      incomplete_details: reason === "done" ? null : { reason: incompleteReasons[reason] },
      output: [message(status, [textPart(text)])],
      usage: responseUsage(usage),
    };
  }

  return {
    answerId,
    whole: ({ delta, ending }) => ended(delta.content ?? "", ending),
    async *events(pieces) {
      const at = { item_id: answerId, output_index: 0, content_index: 0 };
      let text: string | undefined;
      // Nothing is yielded before the first piece: a client that had left by then would not have its turn cancelled.
      for await (const { delta, ending } of pieces) {
        if (!delta.content && !ending) continue;
        if (text === undefined)
          yield event("response.created", { response: { ...head, status: "in_progress", output: [] } }) +
            event("response.output_item.added", { output_index: 0, item: message("in_progress", []) }) +
            event("response.content_part.added", { ...at, part: textPart("") });
        text = (text ?? "") + (delta.content ?? "");
        if (delta.content) yield event("response.output_text.delta", { ...at, delta: delta.content, logprobs: [] });
        if (!ending) continue;
        const response = ended(text, ending);
        yield event("response.output_text.done", { ...at, text, logprobs: [] }) +
          event("response.content_part.done", { ...at, part: textPart(text) }) +
          event("response.output_item.done", { output_index: 0, item: response.output[0] }) +
          event(`response.${response.status}`, { response });
      }
    },
    // Clients read `code` and `message` either at the top or in a nested `error`.
    errorEvent: (error) => event("error", { code: error.code, message: error.message, param: null, error }),
  };
}

/** Absent when the provider reported none. */
function responseUsage({ inputTokens, outputTokens, cacheReadTokens, reasoningTokens }: Usage): JsonObject | undefined {
  if (inputTokens === undefined || outputTokens === undefined) return undefined;
  return {
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    input_tokens_details: { cached_tokens: cacheReadTokens ?? 0 },
    output_tokens_details: { reasoning_tokens: reasoningTokens ?? 0 },
  };
}
