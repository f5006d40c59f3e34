import type * as acp from "@agentclientprotocol/sdk";
import type { Conversation, ModelReference, Orchestrator } from "@turnwise/core";
import { isDeferred, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import { Catalog } from "../catalog.ts";
import { failAfterDiscard, wholeMessages } from "../doors/discarded.ts";
import { textOf } from "../doors/messages.ts";
import { createUpdates, type Update } from "../doors/updates.ts";
import { notFound, refusal } from "../http/errors.ts";
import { ask } from "./ask.ts";
import { toParts, toSessionUpdate, toToolCall } from "./translate.ts";

type Client = acp.AgentContext;

interface Session {
  chat: Conversation;
  cwd: string;
  model: string[];
  readOnly?: boolean;
}

const accessOptions = [
  { value: "policy", name: "As the policy allows" },
  { value: "read-only", name: "Read only" },
];

const stopReasons = {
  done: "end_turn",
  length: "max_tokens",
  refusal: "refusal",
  "step-limit": "max_turn_requests",
  cancelled: "cancelled",
  timeout: "cancelled",
} as const;

/** One editor's sessions. Each is a conversation, under the same id. */
export class Editor {
  readonly #app: Orchestrator;
  readonly #catalog: Catalog;
  readonly #model: ModelReference | undefined;
  readonly #sessions = new Map<string, Session>();

  constructor(app: Orchestrator, model: ModelReference | undefined) {
    this.#app = app;
    this.#catalog = new Catalog(app.providers);
    this.#model = model;
  }

  async create(cwd: string): Promise<acp.NewSessionResponse> {
    const chat = this.#app.conversation({ cwd });
    return { sessionId: chat.id, ...(await this.#open({ chat, cwd }, undefined)) };
  }

  async load(sessionId: string, client: Client): Promise<acp.LoadSessionResponse> {
    const chat = this.#app.conversation({ id: sessionId });
    const info = await chat.info();
    if (!info) throw notFound("session");
    const { cwd = "" } = info;
    const log = await chat.events();
    const turns = Map.groupBy(log, ({ turnId }) => turnId);
    for (const events of turns.values()) {
      const updatesOf = wholeMessages(createUpdates());
      for (const event of events) {
        const updates = [userMessage(event), ...updatesOf(event).map((update) => toSessionUpdate(update, cwd))];
        for (const update of updates) if (update) await client.notify("session/update", { sessionId, update });
      }
    }
    const readOnly = log.filter((event) => event.type === "turn.queued").findLast(({ origin }) => !origin)
      ?.options.readOnly;
    return this.#open({ chat, cwd, readOnly }, info.model);
  }

  async list({ cwd, cursor }: acp.ListSessionsRequest): Promise<acp.ListSessionsResponse> {
    const page = await this.#app.conversations.list({ cwd: cwd ?? undefined, cursor: cursor ?? undefined });
    const sessions = page.items.map(({ id, cwd = "", title, updatedAt }) => ({
      sessionId: id,
      cwd,
      title,
      updatedAt: new Date(updatedAt).toISOString(),
    }));
    return { sessions, nextCursor: page.cursor };
  }

  async configure({
    sessionId,
    configId,
    value,
  }: acp.SetSessionConfigOptionRequest): Promise<acp.SetSessionConfigOptionResponse> {
    const session = this.#session(sessionId);
    if (configId === "access" && accessOptions.some((option) => option.value === value))
      return this.#open({ ...session, readOnly: value === "read-only" }, session.model);
    if (configId !== "model" || typeof value !== "string")
      throw refusal(
        "invalid-input",
        `There is no option "${configId}" with that value.`,
        'Set `model`, or set `access` to "policy" or "read-only".',
      );
    this.#catalog.check(value, undefined);
    return this.#open(session, value);
  }

  async prompt(
    { sessionId, prompt }: acp.PromptRequest,
    client: Client,
    signal: AbortSignal,
  ): Promise<acp.PromptResponse> {
    const { chat, cwd, model, readOnly } = this.#session(sessionId);
    const input = prompt.flatMap(toParts);
    // An approval that an earlier editor left open would hold this turn back for ever.
    if ((await chat.info())?.requests.some((request) => !isDeferred(request))) await chat.cancel();
    const turn = chat.send(input, { model, readOnly, signal });
    // The protocol cannot take text back. A list of models is there to survive a failure, so its text waits until it is whole.
    const updatesOf = model.length > 1 ? wholeMessages(createUpdates()) : createUpdates();
    const check = failAfterDiscard(() => true);
    for await (const event of turn) {
      for (const update of updatesOf(event)) {
        check(update);
        const translated = toSessionUpdate(update, cwd);
        if (translated) await client.notify("session/update", { sessionId, update: translated });
        if (update.type === "request" && !update.request.byHook) this.#ask(update, client).catch(() => turn.cancel());
      }
    }
    const result = await turn.result;
    if (result.status === "failed") throw TurnwiseError.from(result.error);
    return { stopReason: stopReasons[result.reason] };
  }

  async cancel(sessionId: string): Promise<void> {
    await this.#sessions.get(sessionId)?.chat.cancel();
  }

  async #ask({ request, activity }: Extract<Update, { type: "request" }>, client: Client): Promise<void> {
    const answer = await ask(request, async (options, title) => {
      const toolCall = { ...toToolCall(activity, this.#session(request.conversationId).cwd), ...(title && { title }) };
      const { outcome } = await client.request("session/request_permission", {
        sessionId: request.conversationId,
        toolCall,
        options,
      });
      return outcome.outcome === "selected" ? outcome.optionId : undefined;
    });
    await this.#app.requests.answer(request.id, answer);
  }

  async #open(
    { chat, cwd, readOnly }: Omit<Session, "model">,
    chosen: ModelReference | undefined,
  ): Promise<{ configOptions: acp.SessionConfigOption[] }> {
    const references = (await this.#catalog.references()).map(({ id }) => id);
    const model = [chosen ?? this.#model ?? references.slice(0, 1)].flat();
    const [currentValue] = model;
    if (!currentValue)
      throw refusal("unknown-model", "No model or agent is available.", "Install an agent, or set a provider's key.");
    this.#sessions.set(chat.id, { chat, cwd, model, readOnly });
    const options = [...new Set([currentValue, ...references])].sort().map((value) => ({ value, name: value }));
    return {
      configOptions: [
        { id: "model", name: "Model", category: "model", type: "select", currentValue, options },
        {
          id: "access",
          name: "Access",
          category: "mode",
          type: "select",
          currentValue: readOnly ? "read-only" : "policy",
          options: accessOptions,
        },
      ],
    };
  }

  #session(sessionId: string): Session {
    const session = this.#sessions.get(sessionId);
    if (!session) throw notFound("session");
    return session;
  }
}

function userMessage(event: TurnwiseEvent): acp.SessionUpdate | undefined {
  const said =
    (event.type === "turn.queued" || event.type === "input.added") && !event.origin && textOf({ parts: event.input });
  return said ? { sessionUpdate: "user_message_chunk", content: { type: "text", text: said } } : undefined;
}
