/** The turn that follows the decision on a deferred approval. */
import type { ApprovalRequest } from "@turnwise/transcript";
import type { ConversationInfo, Store } from "@turnwise/transcript/store";
import { digest } from "../ids.ts";
import { inheritanceIn } from "./continuation.ts";
import type { Senders } from "./senders.ts";

/**
 * It has the limits and the context of the turn that asked, and no need to answer in that turn's shape. Its id comes
 * from the request's, so that posting it again after a crash adds nothing.
 */
export async function postDecisionTurn(
  { store, senders, conversation }: { store: Store; senders: Senders; conversation: ConversationInfo },
  { id: requestId, turnId, activityId = "" }: ApprovalRequest,
): Promise<void> {
  const { options: earlier, given } = await inheritanceIn(store, senders, conversation, turnId);
  const options = {
    ...earlier,
    output: undefined,
    needs: earlier.needs?.filter((need) => need !== "output"),
    // A forced call would ask for the same thing again.
    settings: earlier.settings && { ...earlier.settings, toolChoice: undefined },
  };
  const id = digest(requestId);
  senders.remember(conversation, id, given);
  await store.post(conversation.id, {
    type: "send",
    id,
    event: {
      type: "turn.queued",
      input: [],
      options: JSON.parse(JSON.stringify(options)),
      origin: "decision",
      decided: { requestId, turnId, activityId },
    },
    context: given.context,
  });
}
