/** What the gateway answers with. Objects are loose, since later versions add fields. */
import { z } from "zod";
import { config } from "./schemas.ts";

const text = z.string();
const time = z.number().describe("Milliseconds since 1970");

export const error = z.object({ error: z.object({ code: text, message: text, remedy: text }) }).meta({ id: "Error" });

export const request = z
  .looseObject({ id: text, kind: z.enum(["approval", "question", "result"]), conversationId: text, turnId: text })
  .meta({ id: "Request", description: "`OpenRequest` of @turnwise/transcript" });

export const event = z
  .looseObject({ type: text, conversationId: text, turnId: text.optional(), seq: z.number(), at: time })
  .meta({ id: "Event", description: "`TurnwiseEvent` of @turnwise/transcript. Skip types that you do not know." });

export const state = z
  .looseObject({
    cursor: z.number(),
    turns: z.array(z.looseObject({ id: text, status: text })),
    requests: z.array(request),
  })
  .meta({ id: "State", description: "`ConversationState` of @turnwise/transcript" });

export const conversation = z
  .looseObject({
    id: text,
    title: text.optional(),
    cwd: text.optional(),
    workdir: text.optional().describe("The folder that it works in, if it is isolated"),
    owner: text.optional(),
    status: z.enum(["idle", "running", "waiting"]),
    model: z.array(text).optional(),
    startedAt: time.optional(),
    createdAt: time,
    updatedAt: time,
    lastSeq: z.number(),
    revision: text,
    requests: z.array(request),
    config: z.looseObject(config),
    rootId: text.optional().describe("In a later version of a chat: its first conversation"),
  })
  .meta({ id: "Conversation" });

export const version = z.looseObject({
  conversationId: text,
  sourceId: text,
  afterTurnId: text.nullable().optional().describe("Where it differs. Null means from the start"),
});

const label = { conversationId: text.optional().describe("In a stream of several conversations") };

export const frame = z
  .discriminatedUnion("type", [
    z.looseObject({
      type: z.literal("snapshot"),
      ...label,
      conversation: conversation.optional(),
      state: state.optional(),
    }),
    z.looseObject({ type: z.literal("native_event"), event }),
    z.looseObject({ type: z.literal("conversation"), ...label, conversation }),
    error.extend({ type: z.literal("error"), ...label }),
  ])
  .meta({ id: "Frame" });

export const model = z
  .looseObject({
    id: text,
    name: text.optional(),
    isDefault: z.boolean().optional(),
    contextTokens: z.number().optional(),
    efforts: z.array(text).optional(),
  })
  .meta({ id: "Model" });

export const provider = z
  .looseObject({
    id: text,
    name: text,
    kind: z.enum(["model", "agent"]),
    available: z.boolean(),
    installed: z.boolean().optional(),
    version: text.optional(),
    signedIn: z.boolean().optional(),
    detail: text.optional(),
    models: z.array(model),
    modes: z.array(text),
    accepts: z.looseObject({ tools: z.boolean(), images: z.boolean(), files: z.boolean() }),
    hasSessions: z.boolean(),
    pending: z.literal(true).optional(),
  })
  .meta({ id: "Provider" });

export const session = z
  .looseObject({
    agentId: text,
    sessionId: text.optional(),
    conversationId: text.optional(),
    title: text.optional(),
    cwd: text.optional(),
    running: z.boolean(),
    startedAt: time.optional(),
    updatedAt: time.optional(),
  })
  .meta({ id: "Session" });

export const grant = z
  .looseObject({ id: text, effect: text, match: text, pattern: z.boolean() })
  .meta({ id: "Grant", description: "`Grant` of @turnwise/transcript" });

export const erasure = z
  .looseObject({ left: z.array(z.looseObject({ reason: text, provider: text.optional() })) })
  .meta({ id: "Erasure", description: "What could not be erased. An owner gets only `reason` and `provider`." });

export const change = z
  .looseObject({ path: text, kind: z.enum(["added", "modified", "deleted"]), patch: text.optional() })
  .meta({ id: "FileChange" });

const outcome = { paths: z.array(text), conflicts: z.array(text).describe("With any, no file was touched") };

export const undone = z.looseObject({ undone: z.boolean(), ...outcome, headMoved: z.literal(true).optional() });

export const merged = z.looseObject({ merged: z.boolean(), ...outcome });

export const sent = z.looseObject({ conversationId: text, turnId: text });

export function page(item: z.ZodType): z.ZodType {
  return z.looseObject({ items: z.array(item), cursor: text.optional() });
}

/** A frame of someone else's protocol. */
export function foreign(description: string): z.ZodType {
  return z.looseObject({}).describe(description);
}
