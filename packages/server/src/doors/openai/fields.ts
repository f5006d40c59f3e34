/** What a Chat Completions request and a Responses request have in common. */
import type { JsonObject } from "@turnwise/transcript";
import { z } from "zod";
import { readOnly } from "../../routes/schemas.ts";

export const commonFields = {
  model: z.string().min(1).max(500),
  stream: z.boolean().nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  readOnly,
  user: z.unknown().optional(),
  safety_identifier: z.unknown().optional(),
};

export const jsonSchema = z.record(z.string(), z.unknown());

/** The schema of the answer, for a request's format. */
export function outputFor(type: string | undefined, schema: JsonObject | undefined): JsonObject | undefined {
  return schema ?? (type === "json_object" ? { type: "object" } : undefined);
}
