import { z } from "zod";
import { validated } from "../http/body.ts";
import { refusal } from "../http/errors.ts";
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
  route({
    id: "syncConversation",
    method: "post",
    path: "/api/conversations/{id}/sync",
    summary: "Brings in the turns that were made in an agent's terminal",
    body: z.strictObject({}),
    json: z.looseObject({ turns: z.number().describe("How many there were") }),
    handle: async ({ params, access }) => ({ turns: await (await access.open(params.id, "send")).chat.sync() }),
  }),
  route({
    id: "resumeInTerminal",
    method: "post",
    path: "/api/conversations/{id}/resume-command",
    summary: "Hands its agent's session over to the terminal, and gives the command. For the token's holder only",
    body: z.strictObject({}),
    json: z.looseObject({
      command: z.string(),
      cwd: z.string(),
      provider: z.string(),
      sessionId: z.string(),
      behind: z.boolean(),
    }),
    async handle({ params, access }) {
      const { chat } = await access.open(params.id, "send");
      if (access.owner === undefined) return chat.resumeCommand();
      throw refusal("forbidden", "The server's terminal is not yours.", "Export the conversation instead.");
    },
  }),
];
