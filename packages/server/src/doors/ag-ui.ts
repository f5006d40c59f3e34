import type { Answer, OpenRequest, Part, ResultAnswer, ResultRequest } from "@turnwise/transcript";
import { z } from "zod";
import { validated } from "../http/body.ts";
import { publicError, refusal } from "../http/errors.ts";
import { data } from "../http/sse.ts";
import { foreign } from "../routes/responses.ts";
import { type Route, route } from "../routes/route.ts";
import { config, conversationId, id, path, readOnly } from "../routes/schemas.ts";
import { agUiTranslator, approvalPayload, questionPayload } from "./ag-ui-translate.ts";
import { type ClientMessage, fromDataUrl, maxMessages, mediaPart, textPart, toExchange } from "./messages.ts";
import { relay } from "./relay.ts";
import { resumeAfterCall, resumeThread, sendToThread } from "./thread.ts";

const part = z.looseObject({
  type: z.string(),
  text: z.string().optional(),
  source: z.looseObject({ type: z.string(), value: z.string(), mimeType: z.string().optional() }).optional(),
});

/** An `activity` message has an object as its content. Unknown fields are kept, since a snapshot sends them back. */
const message = z.looseObject({
  id,
  role: z.string(),
  toolCallId: z.string().optional(),
  error: z.string().nullish(),
  content: z.union([z.string(), z.array(part), z.looseObject({})]).nullish(),
});

const resume = z.object({
  interruptId: z.string(),
  status: z.enum(["resolved", "cancelled"]),
  payload: z.unknown().optional(),
});

export const agUiRoutes: Route[] = [
  route({
    id: "agUiRun",
    method: "post",
    path: "/api/ag-ui",
    summary: "Runs a turn for an AG-UI client. Approvals and questions are interrupts",
    body: z.object({
      threadId: conversationId,
      runId: id,
      messages: z.array(message).max(maxMessages),
      resume: z.array(resume).max(1).optional(),
      forwardedProps: z.object({ ...config, readOnly, cwd: path.optional(), detach: z.boolean().optional() }).nullish(),
    }),
    events: foreign("An AG-UI event"),
    async handle({ body: { threadId, runId, messages, resume, forwardedProps }, access, stream }) {
      const { detach, ...options } = forwardedProps ?? {};
      const entry = resume?.[0];
      // A client must address an interrupt even when its user has moved on to a new message.
      const movedOn = entry?.status === "cancelled" && messages.at(-1)?.role === "user";
      const last = messages.at(-1);
      const goingOn =
        !entry && last?.role === "tool" && last.toolCallId
          ? await resumeAfterCall(access, threadId, last.toolCallId, (request) => toResult(last, request))
          : undefined;
      const place =
        entry && !movedOn
          ? await resumeThread(access, threadId, entry.interruptId, (request) => toAnswer(entry, request))
          : (goingOn ??
            (await sendToThread(access, { threadId, runId }, toExchange(messages.map(toMessage)), options)));
      return stream(
        async ({ signal, send }) => {
          const translate = agUiTranslator({ threadId, runId }, messages);
          let start = data({ type: "RUN_STARTED", threadId, runId });
          for await (const update of relay(access, { ...place, pauses: true, takesBack: "any", detach }, signal)) {
            await send(start + translate(update).map(data).join(""));
            start = "";
          }
        },
        {
          failed: (error) =>
            data({ type: "RUN_ERROR", message: publicError(error).message, code: publicError(error).code }),
        },
      );
    },
  }),
];

function toMessage({ id, role, content }: z.infer<typeof message>): ClientMessage {
  if (typeof content === "string") return { id, role, parts: textPart(content) };
  return { id, role, parts: Array.isArray(content) && role === "user" ? content.flatMap(toParts) : [] };
}

function toParts({ type, text, source }: z.infer<typeof part>): Part[] {
  if (type === "text") return textPart(text);
  if (!source)
    throw refusal("unsupported", `A part of type "${type}" has no source.`, "Send its bytes as a data source.");
  return [
    source.type === "data"
      ? mediaPart(source.mimeType ?? "application/octet-stream", source.value)
      : fromDataUrl(source.value),
  ];
}

/** A tool message holds text, which is read as JSON unless the tool gives a string. */
function toResult({ content, error }: z.infer<typeof message>, { outputSchema }: ResultRequest): ResultAnswer {
  if (error) return { error };
  if (typeof content !== "string" || outputSchema?.type === "string") return { output: content };
  try {
    return { output: JSON.parse(content) };
  } catch {
    return { output: content };
  }
}

function toAnswer({ status, payload }: z.infer<typeof resume>, request: OpenRequest): Answer {
  if (status === "cancelled") return { decision: "deny" };
  if (request.kind === "question") return { decision: "allow", ...validated(questionPayload, payload, "payload") };
  const { approved, editedArgs: input, ...rest } = validated(approvalPayload, payload, "payload");
  return { decision: approved ? "allow" : "deny", ...rest, ...(input !== undefined && { input }) };
}
