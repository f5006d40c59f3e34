/** What clients may send. Objects are strict, so that an option which only the host may set is refused aloud. */
import { z } from "zod";

/** As long as the longest conversation id that core takes. */
export const id = z.string().min(1).max(256);

/** It holds its conversation's id in base64: four characters at most for each one of that. */
export const requestId = z.string().min(1).max(1100);

/** It becomes a path segment, where "." and ".." cannot be written. */
export const conversationId = id.regex(/^(?!\.\.?$)[^\p{Cc}]+$/u, "Expected no control characters, and not . or ..");

export const limit = z.coerce.number().int().min(1).max(500).optional();
export const cursor = z.string().max(2000).optional();
export const path = z.string().min(1).max(4096);

export const reference = z.string().min(1).max(500);

export const config = {
  model: z.union([reference, z.array(reference).min(1).max(20)]).optional(),
  settings: z
    .strictObject({
      effort: id.optional(),
      mode: id.optional(),
      temperature: z.number().min(0).max(2).optional(),
      maxOutputTokens: z.int().positive().optional(),
    })
    .optional(),
  tools: z.array(id).max(1000).optional(),
};

const part = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("text"), text: z.string() }),
  z.strictObject({
    type: z.enum(["image", "file"]),
    mediaType: id,
    name: z.string().max(500).optional(),
    data: z.string().regex(/^[A-Za-z0-9+/]*={0,2}$/, "Expected base64"),
  }),
]);

export const input = z.union([z.string().min(1), z.array(part).min(1).max(100)]);

export const remember = z.union([z.boolean(), z.strictObject({ match: z.string().min(1).max(4096) })]);

export const answer = {
  decision: z.enum(["allow", "deny"]).optional().describe("Needed unless the request's kind is `result`"),
  output: z.unknown().optional().describe("The result of a client tool's call"),
  error: z.string().max(10_000).optional().describe("Why a client tool's call failed"),
  reason: z.string().max(10_000).optional(),
  input: z.unknown().optional(),
  remember: remember.optional(),
  answers: z.array(z.array(z.string()).max(100)).max(100).optional(),
};

export const agentId = id.describe("A provider's id: an agent's, a model API's or a team's");

export const readOnly = z
  .boolean()
  .optional()
  .describe("This turn may read, and its writes and other commands are denied");

export const trust = z
  .enum(["ask", "read-only", "auto"])
  .optional()
  .describe("Holds for every later turn. `auto` works unasked in the sandbox, and needs the gateway's token");

export const isolate = z.boolean().optional().describe("The new conversation works in a copy of its folder");

export const start = {
  expand: z.boolean().optional().describe("Expands a leading `/command` and each `@path`. It needs `roots`"),
  readOnly,
  isolate,
  cwd: path.optional().describe("The folder of a new conversation, inside one of the roots"),
  key: id.optional().describe("The same key and input give the same turn"),
};

/** Beside a provider's id, a model may be named without it. */
export function referenceFor(
  provider: string | undefined,
  model: string | string[] | undefined,
): string | string[] | undefined {
  if (provider === undefined || model === undefined) return model ?? provider;
  return [model].flat().map((name) => (name.split("/")[0] === provider ? name : `${provider}/${name}`));
}
