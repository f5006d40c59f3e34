import type { Answer, OpenRequest } from "@turnwise/transcript";
import { checkOptionNames, type Optional } from "@turnwise/transcript/options";
import type { ConversationInfo } from "@turnwise/transcript/store";
import { conversationOfRequest } from "../ids.ts";
import { checkAnswer } from "../input.ts";
import { allPages } from "../pages.ts";
import { submitAnswer } from "./interject.ts";
import type { Runtime } from "./runtime.ts";

/** `app.requests`: the open approvals and questions of every process on the store. */
export class Inbox {
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Those that have waited longest come first. */
  async list(query: { owner?: string | undefined; conversationId?: string | undefined } = {}): Promise<OpenRequest[]> {
    checkOptionNames("requests.list()", query, { owner: true, conversationId: true }, "invalid-input");
    const { owner, conversationId } = query;
    const { store } = this.#runtime;
    this.#runtime.assertOpen();
    const waiting =
      conversationId === undefined
        ? await allPages((cursor) => store.list({ status: "waiting", owner, hidden: true, limit: 500, cursor }))
        : [await store.get(conversationId)];
    const requests: OpenRequest[] = [];
    for (const conversation of waiting.reverse()) {
      if (conversation && (owner === undefined || conversation.owner === owner))
        requests.push(...(await this.#unanswered(conversation)));
    }
    return requests;
  }

  /** Resolves once the answer is stored: to `true`, or to `false` if the request is not open. Only the first answer counts. */
  async answer(id: string, answer: Optional<Answer> & Pick<Answer, "decision">): Promise<boolean> {
    const checked = checkAnswer(answer);
    const conversationId = conversationOfRequest(String(id));
    return this.#runtime.inLine(conversationId, async (signal) => {
      const request = (await this.list({ conversationId })).find((open) => open.id === id);
      return request !== undefined && submitAnswer(this.#runtime, request, checked, signal);
    });
  }

  /** An answer is a command until the lease holder logs it. The log is read again, as that may happen in between. */
  async #unanswered({ id, requests }: ConversationInfo): Promise<OpenRequest[]> {
    if (requests.length === 0) return [];
    const commands = await this.#runtime.store.commands(id);
    const answered = new Set(commands.map((command) => command.type === "answer" && command.requestId));
    const open = (await this.#runtime.store.get(id))?.requests ?? [];
    return open.filter((request) => !answered.has(request.id) && (request.expiresAt ?? Infinity) >= Date.now());
  }
}
