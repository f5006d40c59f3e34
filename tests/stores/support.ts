import type { TurnwiseEvent } from "@turnwise/transcript";

export function noteAt(seq: number, message: string, conversationId = "chat"): TurnwiseEvent<"notice"> {
  return { type: "notice", code: "note", message, conversationId, turnId: "turn", seq, at: seq };
}
