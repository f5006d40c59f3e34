import type { JsonObject } from "@turnwise/transcript";
import { z } from "zod";
import { data } from "../../http/sse.ts";
import { foreign } from "../../routes/responses.ts";
import { type Route, route } from "../../routes/route.ts";
import { fromOpenai, openaiMessages, toExchange } from "../messages.ts";
import { answerOpenai, type Wording } from "./answer.ts";
import { commonFields, jsonSchema, outputFor } from "./fields.ts";
import { finishReason, openaiUsage } from "./translate.ts";

export const openaiChatRoutes: Route[] = [
  route({
    id: "openaiChat",
    method: "post",
    path: "/v1/chat/completions",
    summary: "Runs a turn for an OpenAI client. A resent history goes on in the same conversation",
    body: z.object({
      ...commonFields,
      messages: openaiMessages,
      stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
      max_tokens: z.int().positive().nullish(),
      max_completion_tokens: z.int().positive().nullish(),
      reasoning_effort: z.string().max(200).nullish(),
      response_format: z
        .object({ type: z.string(), json_schema: z.object({ schema: jsonSchema }).optional() })
        .nullish(),
      n: z.literal(1).nullish(),
    }),
    json: foreign("A chat completion"),
    events: foreign("A chat completion chunk"),
    handle(call) {
      const { body } = call;
      const { model, response_format: format } = body;
      const settings = {
        temperature: body.temperature ?? undefined,
        maxOutputTokens: body.max_completion_tokens ?? body.max_tokens ?? undefined,
        effort: body.reasoning_effort ?? undefined,
      };
      const options = {
        model,
        settings,
        readOnly: body.readOnly,
        output: outputFor(format?.type, format?.json_schema?.schema),
      };
      return answerOpenai(call, { exchange: toExchange(fromOpenai(body.messages)), options, body }, ({ turnId }) =>
        wording(
          { id: `chatcmpl-${turnId}`, created: Math.floor(Date.now() / 1000), model },
          body.stream_options?.include_usage ?? false,
        ),
      );
    },
  }),
];

function wording(head: JsonObject, streamsUsage: boolean): Wording {
  const chunk = (rest: JsonObject): string => data({ ...head, object: "chat.completion.chunk", ...rest });
  return {
    whole({ delta, ending }) {
      const message = { role: "assistant", refusal: null, ...delta };
      const choice = { index: 0, message, finish_reason: finishReason(ending.reason), logprobs: null };
      return { ...head, object: "chat.completion", choices: [choice], usage: openaiUsage(ending.usage) };
    },
    async *events(pieces) {
      let role: string | undefined = "assistant";
      for await (const { delta, ending } of pieces) {
        const finish = ending ? finishReason(ending.reason) : null;
        const usage = ending && streamsUsage && openaiUsage(ending.usage);
        yield chunk({ choices: [{ index: 0, delta: { role, ...delta }, finish_reason: finish }] }) +
          (usage ? chunk({ choices: [], usage }) : "") +
          (ending ? "data: [DONE]\n\n" : "");
        role = undefined;
      }
    },
    errorEvent: (error) => data({ error }),
  };
}
