/** Checks for events that come from outside, such as an import. They are on a subpath so that nothing else loads zod. */
import { z } from "zod";
import { payloadSchemas } from "./event-schemas.ts";
import type { EventType, TurnwiseEvent } from "./events.ts";

const { string, object, literal } = z;
const count = z.int().nonnegative();
const json = z.record(string(), z.unknown());
const body = z.looseObject({ type: string() });
const payloads = payloadSchemas(body.superRefine(checkPayload));

/** The types that this version writes. */
export const eventTypes = Object.keys(payloads) as EventType[];

function checkPayload(value: { type: string }, context: z.RefinementCtx): void {
  if (!Object.hasOwn(payloads, value.type)) return;
  for (const { path, message } of payloads[value.type as EventType].safeParse(value).error?.issues ?? []) {
    context.addIssue({ code: "custom", path, message });
  }
}

/** One event. Fields and types that it does not know pass unchanged, since a later version may have written them. */
export const eventSchema = body
  .extend({
    conversationId: string(),
    turnId: string().optional(),
    seq: z
      .int()
      .positive()
      .max(2 ** 48),
    at: count,
    copied: literal(true).optional(),
  })
  .superRefine(checkPayload) as unknown as z.ZodType<TurnwiseEvent>;

/** The first line of an export. */
export const archiveHeaderSchema: z.ZodType = object({
  version: literal(1),
  conversation: object({ title: string(), cwd: string(), owner: string(), metadata: json }).partial(),
});

/** A line of an export that is neither its header nor an event. */
export const archiveLineSchema: z.ZodType = z.union(
  [object({ blob: string(), data: string() }), object({ end: literal(true), lines: count })],
  "it is no event, attachment or last line",
);

/** The first thing that is wrong with a value, in words. */
export function problemIn(schema: z.ZodType, value: unknown): string | undefined {
  const issue = schema.safeParse(value).error?.issues[0];
  return issue && [issue.path.join("."), issue.message].filter(Boolean).join(": ");
}
