import { randomUUID } from "node:crypto";
import { emptyState } from "@turnwise/transcript";
import { hasTurn } from "@turnwise/transcript/store";
import { z } from "zod";
import { follow, parseCursor } from "../follow.ts";
import { followMany } from "../follow-many.ts";
import { summarize } from "../notes.ts";
import { listSessions, openSession } from "../sessions.ts";
import { conversation, frame, model, sent, session, state } from "./responses.ts";
import { type Route, route } from "./route.ts";
import { agentId, config, conversationId, cursor, id, input, referenceFor, start, trust } from "./schemas.ts";

/** A conversation may move between agents, so `agentId` is no part of its address. */
const target = { agentId: agentId.optional(), conversationId };

export const sessionRoutes: Route[] = [
  route({
    id: "listSessions",
    method: "get",
    path: "/api/acp/sessions",
    summary: "The conversations on a provider and, for the token's holder, that agent's own sessions",
    query: z.strictObject({
      agentId,
      limit: z.coerce.number().int().min(1).max(10_000).default(200).describe("How many of the agent's own"),
    }),
    json: z.looseObject({ sessions: z.array(session) }),
    handle: async ({ query, access }) => ({ sessions: await listSessions(access, query.agentId, query.limit) }),
  }),
  route({
    id: "openSession",
    method: "post",
    path: "/api/acp/session/open",
    summary: "Finds the conversation for an id of ours or of the agent's, importing the agent's session once",
    body: z.strictObject({ agentId, sessionId: id }),
    json: conversation,
    handle: async ({ body, access }) => summarize(await openSession(access, body.agentId, body.sessionId)),
  }),
  route({
    id: "getSession",
    method: "get",
    path: "/api/acp/session",
    summary: "A conversation with its history, and the modes and options of its provider",
    query: z.strictObject(target),
    json: z.looseObject({
      conversation: conversation.optional().describe("Absent while the id is not yet used"),
      agentId: z.string().optional(),
      running: z.boolean(),
      history: state,
      modes: z.array(z.string()),
      options: z.looseObject({ models: z.array(model) }),
    }),
    async handle({ query, access }) {
      const info = await access.find(query.conversationId);
      const summary = info && summarize(info);
      const current = query.agentId ?? [summary?.config.model ?? info?.model ?? []].flat()[0]?.split("/")[0];
      const provider = await access.catalog.find(current);
      return {
        conversation: summary,
        agentId: current,
        running: info !== undefined && hasTurn(info),
        history: info ? await (await access.open(info.id, "view")).chat.state() : emptyState(),
        modes: provider?.modes ?? [],
        options: { models: provider?.models ?? [] },
      };
    },
  }),
  route({
    id: "followSession",
    method: "get",
    path: "/api/acp/session/stream",
    summary: "A snapshot, then what was missed since `Last-Event-ID`, then live events. Leaving only detaches",
    query: z.strictObject(target),
    events: frame,
    async handle({ query, request, access, stream }) {
      await access.find(query.conversationId);
      const cursor = parseCursor(request.headers.get("last-event-id"));
      return stream((outlet) => follow(access, query.conversationId, cursor, outlet), { resumable: true });
    },
  }),
  route({
    id: "followConversations",
    method: "post",
    path: "/api/stream",
    summary: "Follows several conversations on one connection, each from its own cursor",
    body: z.strictObject({
      conversations: z
        .array(z.strictObject({ id: z.string().max(10_000), cursor: cursor.describe("`revision:seq`") }))
        .min(1)
        .refine((all) => new Set(all.map(({ id }) => id)).size === all.length, "Expected each id once"),
    }),
    events: frame,
    handle: ({ body: { conversations }, access, stream, describe }) =>
      stream((outlet) => followMany(access, conversations, outlet, describe), {
        resumable: true,
        streams: conversations.length,
      }),
  }),
  route({
    id: "prompt",
    method: "post",
    path: "/api/acp/session/prompt",
    summary: "Starts a turn, with any uploads, and answers as soon as it is stored",
    body: z.strictObject({ ...target, conversationId: conversationId.optional(), input, ...config, ...start }),
    json: sent,
    async handle({ body: { agentId, conversationId = randomUUID(), input, ...options }, access }) {
      const { turnId } = await access.send({ conversationId }, input, {
        ...options,
        model: referenceFor(agentId, options.model),
      });
      return { conversationId, turnId };
    },
  }),
  route({
    id: "steer",
    method: "post",
    path: "/api/acp/session/steer",
    summary: "Adds a message to the running turn",
    body: z.strictObject({ ...target, input }),
    handle: async ({ body, access }) =>
      (await access.open(body.conversationId, "send")).chat.steer(body.input, { actor: access.owner }),
  }),
  route({
    id: "cancel",
    method: "post",
    path: "/api/acp/session/cancel",
    summary: "Stops the conversation's turns, or one of them",
    body: z.strictObject({ ...target, turnId: id.optional() }),
    async handle({ body, access }) {
      const { chat } = await access.open(body.conversationId, "send");
      await (body.turnId === undefined ? chat : chat.turn(body.turnId)).cancel();
    },
  }),
  route({
    id: "continue",
    method: "post",
    path: "/api/acp/session/continue",
    summary: "Goes on after a step limit or an interruption",
    body: z.strictObject({ ...target, key: start.key }),
    json: sent,
    async handle({ body: { conversationId, key }, access }) {
      return { conversationId, turnId: (await access.continue(conversationId, key)).turnId };
    },
  }),
  route({
    id: "configure",
    method: "post",
    path: "/api/acp/session/config",
    summary: "Replaces the model, settings, tools and trust that later turns use",
    body: z.strictObject({ ...target, ...config, trust, cwd: start.cwd }),
    json: conversation,
    async handle({ body: { agentId, conversationId, cwd, ...chosen }, access }) {
      await access.configure(conversationId, { ...chosen, model: referenceFor(agentId, chosen.model) }, cwd);
      return summarize((await access.open(conversationId, "view")).info);
    },
  }),
];
