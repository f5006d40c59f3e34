/** The turn that follows the decision on a deferred approval. */

import type { ApprovalRequest } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { digest } from "../ids.ts";
import type { ConversationHead } from "../log/lookup.ts";
import { inheritanceIn } from "./continuation.ts";
import type { Senders } from "./senders.ts";

/**
 * Posts the turn that acts on a decision. It inherits the limits and context of the turn that asked, but not its output
 * schema. Its id is derived from the request's id, so posting it again after a crash adds no second turn.
 */
export async function postDecisionTurn(
  { store, senders, conversation }: { store: Store; senders: Senders; conversation: ConversationHead },
  { id: requestId, turnId, activityId = "" }: ApprovalRequest,
): Promise<void> {
  const { options: earlier, given } = await inheritanceIn(store, senders, conversation, turnId);
  const options = {
    ...earlier,
    output: undefined,
    needs: earlier.needs?.filter((need) => need !== "output"),
    // `toolChoice` is dropped, or it would force the same call and ask for the same approval again.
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
