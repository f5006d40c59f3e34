import type { EventBody } from "@turnwise/transcript";
import type { CommandOf } from "./lookup.ts";

/** A steering message as the log keeps it. */
export function addedBy({ input, actor }: CommandOf<"steer">): EventBody<"input.added"> {
  return { type: "input.added", input, ...(actor !== undefined && { actor }) };
}
