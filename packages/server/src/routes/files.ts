import { z } from "zod";
import { validated } from "../http/body.ts";
import { unlessAborted } from "../http/slow-json.ts";
import { change, merged, undone } from "./responses.ts";
import { type Route, route } from "./route.ts";
import { config, conversationId, id, input, reference, start } from "./schemas.ts";

const turnOrAction = { turnId: id.optional(), activityId: id.optional() };

export const fileRoutes: Route[] = [
  route({
    id: "listChanges",
    method: "get",
    path: "/api/conversations/{id}/changes",
    summary: "What one action, one turn or all of it did to the files",
    query: z.strictObject(turnOrAction),
    json: z.looseObject({ changes: z.array(change) }),
    async handle({ params, query, access }) {
      return { changes: await (await access.open(params.id, "view")).chat.changes(query) };
    },
  }),
  route({
    id: "undo",
    method: "post",
    path: "/api/conversations/{id}/undo",
    summary: "Takes back a turn's or an action's changes, and keeps what came later",
    body: z.strictObject({ ...turnOrAction, preview: z.boolean().optional().describe("Touch no file") }),
    json: undone,
    async handle({ params, body: { preview, ...what }, access }) {
      return (await access.open(params.id, "send")).chat.undo(what, { preview });
    },
  }),
  route({
    id: "redo",
    method: "post",
    path: "/api/conversations/{id}/redo",
    summary: "Takes back the last undo",
    body: z.strictObject({}),
    json: undone,
    handle: async ({ params, access }) => (await access.open(params.id, "send")).chat.redo(),
  }),
  route({
    id: "merge",
    method: "post",
    path: "/api/conversations/{id}/merge",
    summary: "Applies an isolated conversation's changes to the project's files, or commits them to a branch",
    body: z.strictObject({ branch: id.optional(), message: z.string().min(1).max(10_000).optional() }),
    json: merged,
    handle: async ({ params, body, access }) => (await access.open(params.id, "send")).chat.merge(body),
  }),
  route({
    id: "compare",
    method: "post",
    path: "/api/conversations/{id}/compare",
    summary: "Sends one message to each model in an isolated fork, and answers when all end. They outlive the request",
    body: z.strictObject({
      input,
      models: z.array(reference).min(1).max(8),
      settings: config.settings,
      tools: config.tools,
      cwd: start.cwd,
      readOnly: start.readOnly,
      expand: start.expand,
    }),
    json: z.looseObject({
      attempts: z.array(
        z.looseObject({
          model: z.string(),
          conversationId: z.string(),
          result: z
            .looseObject({ status: z.string(), text: z.string() })
            .describe("`TurnResult` of @turnwise/transcript"),
          changes: z.array(change),
        }),
      ),
    }),
    handle({ params, body: { input, ...options }, access, slowJson }) {
      const source = validated(conversationId, params.id, "id");
      return slowJson(async (signal) => ({
        attempts: await unlessAborted(signal, access.compare(source, input, options)),
      }));
    },
  }),
];
