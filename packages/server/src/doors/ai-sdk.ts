import type { Answer, OpenRequest, Part } from "@turnwise/transcript";
import { hasTurn } from "@turnwise/transcript/store";
import { z } from "zod";
import { publicError } from "../http/errors.ts";
import { data } from "../http/sse.ts";
import { readBack } from "../read-back.ts";
import { foreign } from "../routes/responses.ts";
import { type Call, type Route, route } from "../routes/route.ts";
import { config, conversationId, id, path, readOnly } from "../routes/schemas.ts";
import { aiSdkTranslator } from "./ai-sdk-translate.ts";
import { fromDataUrl, maxMessages, textPart, toExchange } from "./messages.ts";
import { type Relay, relay } from "./relay.ts";
import { headOf, resumeAfterCall, resumeThread, sendToThread } from "./thread.ts";

const approval = z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() });

const part = z.object({
  type: z.string(),
  text: z.string().optional(),
  url: z.string().optional(),
  filename: z.string().optional(),
  state: z.string().optional(),
  approval: approval.optional(),
  toolCallId: z.string().optional(),
  providerExecuted: z.boolean().optional(),
  output: z.unknown().optional(),
  errorText: z.string().optional(),
});

const chunk = foreign("A chunk of the AI SDK's UI message stream");

export const aiSdkRoutes: Route[] = [
  route({
    id: "aiSdkChat",
    method: "post",
    path: "/api/ai-sdk/chat",
    summary: "The endpoint for the AI SDK's useChat",
    body: z.object({
      id: conversationId,
      messages: z
        .array(z.object({ id, role: z.string(), parts: z.array(part) }))
        .min(1)
        .max(maxMessages),
      trigger: z.string().optional(),
      messageId: z.string().nullish(),
      ...config,
      readOnly,
      cwd: path.optional(),
      detach: z.boolean().optional().describe("Keeps the turn running when the client leaves or calls stop()"),
    }),
    events: chunk,
    async handle(call) {
      const { id: threadId, messages, trigger, messageId, detach, ...options } = call.body;
      const last = messages.at(-1);
      const answered = last?.parts.findLast(({ state }) => state === "approval-responded")?.approval;
      if (answered) {
        const resumed = await resumeThread(call.access, threadId, answered.id, (request) =>
          toAnswer(answered, request),
        );
        return respond(call, { ...resumed, detach }, last?.id);
      }
      const ran = last?.parts.findLast(
        ({ state, providerExecuted }) =>
          !providerExecuted && (state === "output-available" || state === "output-error"),
      );
      const goingOn =
        ran?.toolCallId &&
        (await resumeAfterCall(call.access, threadId, ran.toolCallId, () =>
          ran.state === "output-error" ? { error: ran.errorText ?? "" } : { output: ran.output },
        ));
      if (goingOn) return respond(call, { ...goingOn, detach }, last?.id);
      const exchange = toExchange(
        messages.map(({ parts, ...message }) => ({
          ...message,
          parts: parts.flatMap((part) => toParts(part, message.role)),
        })),
      );
      // A regeneration has another trigger, and an edit names its message.
      const runId = trigger === "submit-message" && !messageId ? trigger : undefined;
      const sent = await sendToThread(call.access, { threadId, runId }, exchange, options);
      return respond(call, { ...sent, detach }, exchange.last ? undefined : last?.id);
    },
  }),
  route({
    id: "aiSdkResume",
    method: "get",
    path: "/api/ai-sdk/chat/{id}/stream",
    summary: "The running turn from its start, for useChat's resume; 204 if there is none",
    events: chunk,
    async handle(call) {
      const head = await headOf(call.access, call.params.id);
      const info = await call.access.find(head);
      if (!info || !hasTurn(info)) return undefined;
      const { chat } = await call.access.open(head, "view");
      const { turns, after } = await readBack(chat, (tail) => tail.turns.some(({ status }) => status === "running"));
      const running = turns.find(
        ({ status, waitsUntil }) => status === "running" || (status === "queued" && waitsUntil === undefined),
      );
      return running && respond(call, { turn: { chat, turnId: running.id, after }, detach: true });
    },
  }),
];

function respond(
  { access, stream }: Call,
  relayed: Omit<Relay, "pauses" | "takesBack">,
  messageId = relayed.turn.turnId,
): Response {
  const done = "data: [DONE]\n\n";
  const response = stream(
    async ({ signal, send }) => {
      const translate = aiSdkTranslator();
      let start = data({ type: "start", messageId, messageMetadata: { conversationId: relayed.turn.chat.id } });
      for await (const update of relay(access, { ...relayed, pauses: true, takesBack: "this-response" }, signal)) {
        await send(start + translate(update).map(data).join(""));
        start = "";
      }
      await send(done);
    },
    { failed: (error) => data({ type: "error", errorText: publicError(error).message }) + done },
  );
  response.headers.set("x-vercel-ai-ui-message-stream", "v1");
  return response;
}

function toParts({ type, text, url, filename }: z.infer<typeof part>, role: string): Part[] {
  if (type === "file" && url && role === "user") return [fromDataUrl(url, filename)];
  return type === "text" ? textPart(text) : [];
}

/** The protocol has no questions, so they travel as approvals whose `reason` holds one line for each answer. */
function toAnswer({ approved, reason }: z.infer<typeof approval>, request: OpenRequest): Answer {
  if (!approved) return { decision: "deny", reason };
  if (request.kind !== "question") return { decision: "allow" };
  const lines = request.questions.length === 1 ? [reason] : (reason ?? "").split(/\r?\n/);
  return { decision: "allow", answers: request.questions.map((_, index) => (lines[index] ? [lines[index]] : [])) };
}
