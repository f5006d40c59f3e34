import { type ErrorCode, isTurnwiseError, type JsonObject, TurnwiseError } from "@turnwise/transcript";

/** What a store throws for a write to a conversation that it does not have. */
export function notFound(conversationId: string): TurnwiseError {
  return new TurnwiseError({
    code: "not-found",
    problem: `There is no conversation "${conversationId}".`,
    remedy: "Check the id, or whether the conversation was deleted.",
  });
}

/** What a store throws for a write under a lease that another has replaced. */
export function leaseLost(conversationId: string): TurnwiseError {
  return new TurnwiseError({
    code: "lease-lost",
    problem: `This process no longer holds the conversation "${conversationId}".`,
    remedy: "Watch the conversation to see what became of it: another process took it over or deleted it.",
  });
}

/** Throws what `update` must, unless the stored metadata is what the caller expects. */
export function assertMetadata(conversationId: string, stored: JsonObject = {}, expected = stored): void {
  if (JSON.stringify(stored) === JSON.stringify(expected)) return;
  throw new TurnwiseError({
    code: "conflict",
    problem: `The metadata of the conversation "${conversationId}" has changed.`,
    remedy: "Read it again, and repeat the update.",
  });
}

/** What a store throws for a log that it cannot decode. It has no cause, since a parser's message quotes the text. */
export function damaged(conversationId: string): TurnwiseError {
  return new TurnwiseError({
    code: "store-damaged",
    problem: `Part of the conversation "${conversationId}" is damaged in the store.`,
    remedy: "Restore it from a backup, or delete it. Other conversations are not affected.",
  });
}

/** For `catch`: passes over the errors with one code. */
export function ignoring(code: ErrorCode): (error: unknown) => undefined {
  return (error) => {
    if (!isTurnwiseError(error, code)) throw error;
  };
}
