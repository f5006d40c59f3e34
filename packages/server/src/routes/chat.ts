import { randomUUID } from "node:crypto";
import type { Answer, ResultAnswer } from "@turnwise/transcript";
import { z } from "zod";
import { fromOpenai, openaiMessages, toExchange, toHistory } from "../doors/messages.ts";
import { turnEvents, untilEnded } from "../doors/relay.ts";
import { eventFrame } from "../follow.ts";
import { frame, request, sent } from "./responses.ts";
import { type Route, route } from "./route.ts";
import { agentId, answer, config, conversationId, id, referenceFor, requestId, start } from "./schemas.ts";

export const chatRoutes: Route[] = [
  route({
    id: "complete",
    method: "post",
    path: "/api/chat/completions",
    summary: "Runs a turn on the last message, and answers with its events or its result. It outlives the request",
    body: z.strictObject({
      acpAgentId: agentId.optional(),
      conversationId: conversationId.optional(),
      messages: openaiMessages.describe("Earlier messages are used only to start a new conversation"),
      stream: z.boolean().optional(),
      ...config,
      ...start,
    }),
    json: sent.extend({
      status: z.enum(["completed", "failed", "cancelled"]),
      reason: z.string().describe("Only `done` means that the answer is whole"),
      text: z.string(),
    }),
    events: frame,
    async handle({ body, access, stream, slowJson }) {
      const { acpAgentId, conversationId = randomUUID(), messages, stream: streaming, ...options } = body;
      const { earlier, last, instructions } = toExchange(fromOpenai(messages));
      const model = referenceFor(acpAgentId, options.model);
      const place = { conversationId, history: toHistory(earlier) };
      const turn = await access.send(place, last?.parts, { ...options, model, instructions });
      if (!streaming)
        return slowJson(async (signal) => {
          await untilEnded(turn, signal);
          return { conversationId, turnId: turn.turnId, ...(await turn.chat.turn(turn.turnId).result) };
        });
      const { revision } = (await access.open(conversationId, "view")).info;
      return stream(async ({ signal, send }) => {
        for await (const event of turnEvents(turn, signal)) await send(eventFrame(event, revision));
      });
    },
  }),
  route({
    id: "answer",
    method: "post",
    path: "/api/chat/permission",
    summary: "Answers an approval, a question or a client tool's call",
    body: z.strictObject({ requestId, conversationId: conversationId.optional(), ...answer }),
    json: z.looseObject({ answered: z.boolean().describe("False unless it was open and the caller's") }),
    handle: async ({ body: { requestId, conversationId, ...given }, access }) => ({
      answered: await access.answer(requestId, given as Answer | ResultAnswer, conversationId),
    }),
  }),
  route({
    id: "claim",
    method: "post",
    path: "/api/chat/claim",
    summary: "Takes on a client tool's call, so that only one page runs it",
    body: z.strictObject({ requestId, claimant: id.describe("A random name that the page keeps") }),
    json: z.looseObject({ claimed: z.boolean().describe("False unless it is open and now this claimant's") }),
    handle: async ({ body, access }) => ({ claimed: await access.claim(body.requestId, body.claimant) }),
  }),
  route({
    id: "listRequests",
    method: "get",
    path: "/api/requests",
    summary: "The caller's open approvals, questions and client tools' calls",
    query: z.strictObject({ conversationId: conversationId.optional() }),
    json: z.looseObject({ requests: z.array(request) }),
    handle: async ({ query, access }) => ({ requests: await access.requests(query.conversationId) }),
  }),
];
