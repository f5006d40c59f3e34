import type { Command } from "@turnwise/transcript/store";

/** A record, so that the compiler notices a type that is missing. */
const EACH: Record<Command["type"], true> = {
  send: true,
  steer: true,
  answer: true,
  claim: true,
  cancel: true,
  context: true,
  continue: true,
  erase: true,
  record: true,
};

export const COMMAND_TYPES = Object.keys(EACH) as Command["type"][];
