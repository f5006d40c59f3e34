import type { Answer, OpenRequest } from "@turnwise/transcript";
import type { NewConversation } from "@turnwise/transcript/store";
import { refusal } from "./http/errors.ts";
import type { Caller, ConversationAction, GatewayOptions } from "./options.ts";

const verbs: Record<ConversationAction, string> = {
  view: "view",
  send: "send to",
  configure: "configure",
  delete: "delete",
};

/** What one caller may do: the host's `may` and `mayAnswer`, and their defaults. */
export class Permissions {
  /** Whether the host has rules of its own. Without them, only the owner decides, and that never changes. */
  readonly hasRules: boolean;
  readonly #options: GatewayOptions;
  readonly #caller: Caller;

  constructor(options: GatewayOptions, caller: Caller) {
    this.hasRules = options.may !== undefined;
    this.#options = options;
    this.#caller = caller;
  }

  /** The owner to narrow a list to, before `may` is asked of what is left. */
  listedOwner(conversationId?: string): string | undefined {
    const { listsOthers } = this.#options;
    const looksFurther = this.hasRules && (conversationId !== undefined || !listsOthers || listsOthers(this.#caller));
    return looksFurther ? undefined : this.#caller.owner;
  }

  async may(action: ConversationAction, { id, owner, title, cwd, metadata = {} }: NewConversation): Promise<boolean> {
    const caller = this.#caller;
    if (!this.#options.may) return caller.owner === undefined || owner === caller.owner;
    return Boolean(await this.#options.may(action, { caller, conversation: { id, owner, title, cwd, metadata } }));
  }

  /** The refusal shows that the conversation exists, so check `view` first. */
  async assert(action: ConversationAction, conversation: NewConversation): Promise<void> {
    if (await this.may(action, conversation)) return;
    const remedy = "Ask someone who may, or have the gateway's `may` allow it.";
    throw refusal("forbidden", `You may not ${verbs[action]} this conversation.`, remedy);
  }

  async mayAnswer(request: OpenRequest, conversation: NewConversation, answer?: Answer): Promise<boolean> {
    if (!(await this.may("view", conversation))) return false;
    const { mayAnswer } = this.#options;
    if (mayAnswer) return Boolean(await mayAnswer(request, this.#caller, answer));
    return !request.byHook && this.may("send", conversation);
  }
}
