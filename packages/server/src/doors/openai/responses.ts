import type { Part, TurnState } from "@turnwise/transcript";
import { z } from "zod";
import type { Access } from "../../access.ts";
import { notFound, refusal } from "../../http/errors.ts";
import { foreign } from "../../routes/responses.ts";
import { type Route, route } from "../../routes/route.ts";
import { type ClientMessage, fromDataUrl, maxMessages, textPart, toExchange } from "../messages.ts";
import { answerOpenai, type OpenaiRequest } from "./answer.ts";
import { commonFields, jsonSchema, outputFor } from "./fields.ts";
import { placeAfter } from "./recognize.ts";
import { responseWording, turnNamedBy } from "./responses-translate.ts";

const part = z.object({
  type: z.string(),
  text: z.string().optional(),
  refusal: z.string().optional(),
  image_url: z.string().nullish(),
  file_data: z.string().nullish(),
  filename: z.string().nullish(),
});

/** A message, a reference to one of our answers, or something that is skipped, such as a call of the client's own. */
const item = z.object({
  type: z.string().nullish(),
  id: z.string().nullish(),
  role: z.string().optional(),
  content: z.union([z.string(), z.array(part)]).nullish(),
});

export const openaiResponseRoutes: Route[] = [
  route({
    id: "openaiResponse",
    method: "post",
    path: "/v1/responses",
    summary: "The same as /v1/chat/completions, in the form of OpenAI's Responses API",
    body: z.object({
      ...commonFields,
      input: z.union([z.string(), z.array(item).max(maxMessages)]),
      instructions: z.string().nullish(),
      previous_response_id: z.string().nullish(),
      max_output_tokens: z.int().positive().nullish(),
      reasoning: z.object({ effort: z.string().max(200).nullish() }).nullish(),
      text: z.object({ format: z.object({ type: z.string(), schema: jsonSchema.optional() }).nullish() }).nullish(),
      background: z.literal(false).nullish(),
      conversation: z.null("Not supported: use previous_response_id").optional(),
    }),
    json: foreign("A response"),
    events: foreign("An event of a response"),
    async handle(call) {
      const { body, access } = call;
      const { model, input, previous_response_id: previousId } = body;
      const exchange = toExchange([
        { role: "system", parts: textPart(body.instructions) },
        ...(await toMessages(access, typeof input === "string" ? [{ role: "user", content: input }] : input)),
      ]);
      if (previousId && exchange.earlier.length > 0)
        throw refusal(
          "unsupported",
          "`input` has a history, beside `previous_response_id`.",
          "Send one message in it.",
        );
      const settings = {
        temperature: body.temperature ?? undefined,
        maxOutputTokens: body.max_output_tokens ?? undefined,
        effort: body.reasoning?.effort ?? undefined,
      };
      const options = {
        model,
        settings,
        readOnly: body.readOnly,
        output: outputFor(body.text?.format?.type, body.text?.format?.schema),
      };
      const previous = previousId ? await findPrevious(access, previousId) : undefined;
      return answerOpenai(call, { exchange, options, body, previous }, (turn) => responseWording(turn, model));
    },
  }),
];

async function findPrevious(access: Access, id: string): Promise<OpenaiRequest["previous"]> {
  const { conversationId, turnId } = turnNamedBy(id);
  const place = await placeAfter(access, conversationId, turnId);
  if (!place) throw notFound("response");
  return { id, place };
}

async function toMessages(access: Access, items: z.infer<typeof item>[]): Promise<ClientMessage[]> {
  const logs = new Map<string, Map<string, TurnState>>();
  async function answerNamed(id: string): Promise<ClientMessage> {
    const { conversationId, turnId } = turnNamedBy(id);
    if (!logs.has(conversationId)) {
      const { turns } = await (await access.open(conversationId, "view")).chat.state();
      logs.set(conversationId, new Map(turns.map((turn) => [turn.id, turn])));
    }
    const turn = logs.get(conversationId)?.get(turnId);
    if (!turn) throw notFound("response");
    const parts = turn.entries.flatMap((entry) => (entry.type === "content" ? textPart(entry.text) : []));
    return { id, role: "assistant", parts };
  }

  const messages: ClientMessage[] = [];
  for (const { type, id, role, content } of items) {
    if (role) messages.push({ role, parts: Array.isArray(content) ? content.flatMap(toParts) : textPart(content) });
    else if (id && (type ?? "item_reference") === "item_reference") messages.push(await answerNamed(id));
  }
  return messages;
}

function toParts({ type, text, refusal: refused, image_url, file_data, filename }: z.infer<typeof part>): Part[] {
  if (type.endsWith("_text") || type === "refusal") return textPart(text ?? refused);
  return [fromDataUrl(image_url ?? file_data ?? "", filename ?? undefined)];
}
