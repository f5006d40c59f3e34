import { z } from "zod";
import { validated } from "../http/body.ts";
import { unlessAborted } from "../http/slow-json.ts";
import { type Route, route } from "./route.ts";
import { conversationId, reference, start } from "./schemas.ts";

const command = z
  .looseObject({ name: z.string(), description: z.string(), hint: z.string().optional(), source: z.string() })
  .meta({ id: "Command", description: "`CommandInfo` of @turnwise/transcript" });

export const commandRoutes: Route[] = [
  route({
    id: "listCommands",
    method: "get",
    path: "/api/conversations/{id}/commands",
    summary: "The commands that a message with `expand` may start with. The conversation need not exist yet",
    query: z.strictObject({ cwd: start.cwd, model: reference.optional() }),
    json: z.looseObject({ commands: z.array(command) }),
    handle: async ({ params, query, access }) => ({
      commands: await access.commands(validated(conversationId, params.id, "id"), query),
    }),
  }),
  route({
    id: "compactConversation",
    method: "post",
    path: "/api/conversations/{id}/compact",
    summary: "Puts a summary in place of its history, and answers when that is done. It outlives the request",
    body: z.strictObject({}),
    json: z.looseObject({ context: z.looseObject({ tokens: z.number(), window: z.number().optional() }).optional() }),
    handle: ({ params, access, slowJson }) =>
      slowJson(async (signal) => ({ context: await unlessAborted(signal, access.compact(params.id)) })),
  }),
];
