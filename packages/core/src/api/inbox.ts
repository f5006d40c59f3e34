import type { Answer, OpenRequest, ResultAnswer, ResultRequest } from "@turnwise/transcript";
import { checkOptionNames, type Optional } from "@turnwise/transcript/options";
import type { ConversationInfo } from "@turnwise/transcript/store";
import { invalidInput } from "../errors.ts";
import { conversationOfRequest } from "../ids.ts";
import { checkAnswer } from "../input.ts";
import { answerId, type ConversationHead, commandsOfType, findCommand } from "../log/lookup.ts";
import { allPages } from "../pages.ts";
import { assertFits, checkResult } from "./client-results.ts";
import { consultOnDeferred } from "./deferred-hook.ts";
import { submitAnswer } from "./interject.ts";
import type { Runtime } from "./runtime.ts";

/** `app.requests`: the open approvals, questions and client tools' calls of every process on the store. */
export class Inbox {
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    consultOnDeferred(runtime);
  }

  /** Those that have waited longest come first. */
  async list(query: Optional<{ owner: string; conversationId: string; id: string }> = {}): Promise<OpenRequest[]> {
    checkOptionNames("requests.list()", query, { owner: true, conversationId: true, id: true }, "invalid-input");
    const { owner, id, conversationId = id === undefined ? undefined : conversationOfRequest(String(id)) } = query;
    const { store } = this.#runtime;
    this.#runtime.assertOpen();
    if (id !== undefined) {
      const found = await this.#find(conversationId as string, id);
      return found && (owner === undefined || found.conversation.owner === owner) ? [found.request] : [];
    }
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
  async answer(id: string, answer: (Optional<Answer> & Pick<Answer, "decision">) | ResultAnswer): Promise<boolean> {
    const checked = checkResult(answer) ?? checkAnswer(answer as Answer);
    const conversationId = conversationOfRequest(String(id));
    return this.#runtime.inLine(conversationId, async (signal) => {
      this.#runtime.assertOpen();
      const found = await this.#find(conversationId, String(id));
      if (!found) return false;
      await assertFits(found.request, checked);
      return submitAnswer(this.#runtime, found.conversation, found.request, checked, signal);
    });
  }

  /**
   * Takes on a client tool's call, so that of several pages only one runs it. `claimant` is any name that the page
   * keeps to itself. Resolves to whether the call is open and is that claimant's.
   */
  async claim(id: string, claimant: string): Promise<boolean> {
    const { store, engine } = this.#runtime;
    const conversationId = conversationOfRequest(String(id));
    if (typeof claimant !== "string" || claimant === "" || claimant.length > 256)
      throw invalidInput("The claimant is not a name.", "Give 1 to 256 characters.");
    const find = async (): Promise<ResultRequest | undefined> =>
      (await this.list({ id: String(id) })).find((open) => open.kind === "result");
    const before = await find();
    if (!before || before.claimedBy !== undefined) return before?.claimedBy === claimant;
    await engine.post(conversationId, { type: "claim", id: `claim:${id}`, requestId: id, claimant });
    // The first claim is in the inbox until the log has it, so the inbox is read first.
    const posted = await findCommand(store, conversationId, "claim", `claim:${id}`);
    const after = await find();
    return after !== undefined && (after.claimedBy ?? posted?.claimant) === claimant;
  }

  /** One request, if it is open. An answer is in the inbox until the log has it, so the inbox is read first. */
  async #find(
    conversationId: string,
    id: string,
  ): Promise<{ conversation: ConversationHead; request: OpenRequest } | undefined> {
    const { store } = this.#runtime;
    if (await findCommand(store, conversationId, "answer", answerId(id))) return undefined;
    const conversation = await store.get(conversationId, { lists: false, except: id });
    const request = conversation?.requests.find((open) => open.id === id && !hasExpired(open));
    return conversation && request && { conversation, request };
  }

  /**
   * The open requests that have no answer waiting in the inbox. The conversation is read again after the inbox, in case
   * an answer was logged between the two reads.
   */
  async #unanswered({ id, requests }: ConversationInfo): Promise<OpenRequest[]> {
    if (requests.length === 0) return [];
    const commands = await commandsOfType(this.#runtime.store, id, ["answer"]);
    const answered = new Set(commands.map((command) => command.requestId));
    const open = (await this.#runtime.store.get(id))?.requests ?? [];
    return open.filter((request) => !answered.has(request.id) && !hasExpired(request));
  }
}

function hasExpired({ expiresAt = Infinity }: OpenRequest): boolean {
  return expiresAt < Date.now();
}
