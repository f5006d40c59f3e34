import { randomUUID } from "node:crypto";
import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import { z } from "zod";
import type { Access, StartedTurn } from "../access.ts";
import { publicError, refusal } from "../http/errors.ts";
import { data } from "../http/sse.ts";
import { foreign } from "../routes/responses.ts";
import { type Route, route } from "../routes/route.ts";
import { fromOpenai, openaiMessages, textPart, toExchange, toHistory } from "./messages.ts";
import { type Delta, finishReason, openaiTranslator, openaiUsage } from "./openai-translate.ts";
import { fingerprint, leaveMark, recognize } from "./recognize.ts";
import { relay } from "./relay.ts";

const completionRequest = z.object({
  model: z.string().min(1).max(500),
  messages: openaiMessages,
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  max_tokens: z.int().positive().nullish(),
  max_completion_tokens: z.int().positive().nullish(),
  reasoning_effort: z.string().max(200).nullish(),
  response_format: z
    .object({ type: z.string(), json_schema: z.object({ schema: z.record(z.string(), z.unknown()) }).optional() })
    .nullish(),
  n: z.literal(1).nullish(),
  user: z.unknown().optional(),
});

type Piece = { delta: Delta; finish?: string; usage?: JsonObject };

export const openaiRoutes: Route[] = [
  route({
    id: "openaiModels",
    method: "get",
    path: "/v1/models",
    summary: "Every available model, agent and team, in OpenAI's form",
    json: z.object({ object: z.literal("list"), data: z.array(z.looseObject({ id: z.string() })) }),
    async handle({ access }) {
      const models = await access.catalog.references();
      return {
        object: "list",
        data: models.map(({ id, provider }) => ({ id, object: "model", created: 0, owned_by: provider })),
      };
    },
  }),
  route({
    id: "openaiChat",
    method: "post",
    path: "/v1/chat/completions",
    summary: "Runs a turn for an OpenAI client. A resent history goes on in the same conversation",
    body: completionRequest,
    json: foreign("A chat completion"),
    events: foreign("A chat completion chunk"),
    async handle({ body, access, request, stream }) {
      const { earlier, last, instructions } = toExchange(fromOpenai(body.messages));
      const scope = [body.user, request.headers.get("x-openwebui-chat-id")];
      const conversationId = earlier.length > 0 ? await recognize(access, fingerprint(scope, earlier)) : randomUUID();
      const format = body.response_format;
      const output = format?.json_schema?.schema ?? (format?.type === "json_object" ? { type: "object" } : undefined);
      const settings = {
        temperature: body.temperature ?? undefined,
        maxOutputTokens: body.max_completion_tokens ?? body.max_tokens ?? undefined,
        effort: body.reasoning_effort ?? undefined,
      };
      const turn = await access.send(conversationId, last.parts, {
        model: body.model,
        instructions,
        settings,
        output,
        history: toHistory(earlier),
      });
      const mark = (answer: string): Promise<void> =>
        leaveMark(access, turn, fingerprint(scope, [...earlier, last, { role: "assistant", parts: textPart(answer) }]));
      const head = { id: `chatcmpl-${turn.turnId}`, created: Math.floor(Date.now() / 1000), model: body.model };
      const live = Boolean(body.stream) && !output;
      const response = body.stream
        ? stream(
            (signal) => chunks(pieces(access, turn, { live, mark, signal }), head, body.stream_options?.include_usage),
            { failed: (error) => data({ error: publicError(error) }) },
          )
        : await completion(pieces(access, turn, { live, mark, signal: request.signal }), head);
      response.headers.set("x-turnwise-conversation", conversationId);
      return response;
    },
  }),
];

/** Unless it is `live`, the only piece is the last, with the final message. The mark is left before that piece. */
async function* pieces(
  access: Access,
  turn: StartedTurn,
  { live, mark, signal }: { live: boolean; mark(answer: string): Promise<void>; signal: AbortSignal },
): AsyncGenerator<Piece> {
  const translate = openaiTranslator();
  let sent = "";
  let ending: Piece | undefined;
  try {
    for await (const update of relay(access, { turn, pauses: false }, signal)) {
      const delta = live ? translate(update) : undefined;
      sent += delta?.content ?? "";
      if (delta) yield { delta };
      if (update.type !== "end") continue;
      const { event } = update;
      if (event.type === "turn.failed") throw TurnwiseError.from(event.error);
      if (event.type === "turn.cancelled") throw refusal("cancelled", "The turn was cancelled.", "Send it again.");
      ending = { delta: {}, finish: finishReason(event.reason), usage: openaiUsage(event.usage) };
      if (live) continue;
      const { text, reasoning } = await turn.chat.turn(turn.turnId).result;
      sent = event.output === undefined ? text : JSON.stringify(event.output);
      ending.delta = { content: sent, reasoning_content: reasoning || undefined };
    }
  } finally {
    await mark(sent);
  }
  if (ending) yield ending;
}

async function* chunks(source: AsyncIterable<Piece>, head: JsonObject, withUsage: unknown): AsyncGenerator<string> {
  const chunk = (rest: JsonObject): string => data({ ...head, object: "chat.completion.chunk", ...rest });
  let role: string | undefined = "assistant";
  for await (const { delta, finish = null, usage } of source) {
    yield chunk({ choices: [{ index: 0, delta: { role, ...delta }, finish_reason: finish }] });
    role = undefined;
    if (usage && withUsage) yield chunk({ choices: [], usage });
  }
  yield "data: [DONE]\n\n";
}

async function completion(source: AsyncIterable<Piece>, head: JsonObject): Promise<Response> {
  for await (const { delta, finish, usage } of source) {
    const choice = {
      index: 0,
      message: { role: "assistant", refusal: null, ...delta },
      finish_reason: finish,
      logprobs: null,
    };
    return Response.json({ ...head, object: "chat.completion", choices: [choice], usage });
  }
  throw refusal("cancelled", "The client left.", "Send it again.");
}
