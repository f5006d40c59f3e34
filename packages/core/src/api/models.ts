import type { Infer, Schema } from "@turnwise/tools";
import { toJsonSchema, validatorFor } from "@turnwise/tools/gate";
import {
  answerInTime,
  type CompletionReason,
  errorInfo,
  TurnwiseError,
  type Usage,
  unlessStalled,
} from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Message, ModelInfo, Provider } from "@turnwise/transcript/provider";
import { incomplete, invalidInput } from "../errors.ts";
import type { ModelReference, SendOptions } from "../options.ts";
import { listOf } from "../targets.ts";
import { chatOnce, embed } from "../turn/stateless.ts";
import { Conversation } from "./conversation.ts";
import { loadArchive } from "./load-archive.ts";
import { type ChatMessage, toNeutral } from "./messages.ts";
import type { Runtime } from "./runtime.ts";
import { checkSendOptions } from "./send-options.ts";

/** A model, agent or team's role. `reference` is what `model` takes. */
export interface ModelListing extends ModelInfo {
  /** What to pass as `model`. */
  reference: string;
  provider: string;
  kind: Provider["kind"] | "role";
}

type ChatOptions<S extends Schema> = Pick<
  SendOptions<S>,
  "instructions" | "output" | "settings" | "signal" | "context"
>;

/** Unless `reason` is `done`, the text was cut short. */
interface Chatted<Output> {
  text: string;
  reason: CompletionReason;
  usage: Usage;
  output?: Output;
}

/** `app.models`: what can be talked to, and calls that keep no conversation. */
export class Models {
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Asks every provider. One that fails or stalls is left out; `app.health()` says why. One that names no model is listed by its id. */
  async list(): Promise<ModelListing[]> {
    this.#runtime.assertOpen();
    const listed = (provider: Provider): Promise<ModelListing[]> =>
      unlessStalled(
        provider,
        () => modelsOf(provider).catch(() => []),
        () => [],
      );
    return (await Promise.all(this.#runtime.targets.providers.map(listed))).flat();
  }

  /** One answer, with no tools and nothing kept. `model` may also name a team's role, as `crew/coder` or `coder`. */
  async chat<S extends Schema>(
    model: ModelReference,
    messages: string | readonly ChatMessage[],
    options: ChatOptions<S> = {},
  ): Promise<Chatted<Infer<S>>> {
    this.#runtime.assertOpen();
    checkOptionNames<ChatOptions<Schema>>(
      "models.chat()",
      options,
      { instructions: true, output: true, settings: true, signal: true, context: true },
      "invalid-input",
    );
    checkSendOptions(options);
    const role = typeof model === "string" ? this.#role(model) : undefined;
    const references = listOf(role?.model ?? model);
    const { system, history } = toNeutral(
      typeof messages === "string" ? [{ role: "user", content: messages }] : messages,
    );
    const instructions =
      [role?.instructions, options.instructions, ...system].filter(Boolean).join("\n\n") || undefined;
    if (references.some((reference) => this.#runtime.targets.get(reference).provider.kind === "agent")) {
      return this.#chatWithAgent(history, { ...options, instructions, model: references });
    }
    const validate = options.output && validatorFor(options.output);
    const output = options.output && toJsonSchema(options.output);
    const result = await chatOnce(this.#runtime, references, history, { ...options, instructions, output, validate });
    const typed = await validate?.(result.output);
    return { ...result, ...(typed?.ok && { output: typed.value }) } as Chatted<Infer<S>>;
  }

  /** One vector for each text, in order. */
  async embed(
    model: string,
    texts: string[],
    options?: { signal?: AbortSignal },
  ): Promise<{ vectors: number[][]; usage?: Usage }> {
    this.#runtime.assertOpen();
    checkOptionNames("models.embed()", options, { signal: true }, "invalid-input");
    return embed(this.#runtime, model, texts, options);
  }

  #role(reference: string): { model: ModelReference; instructions?: string } | undefined {
    const target = this.#runtime.targets.find(reference);
    const name = target ? target.model : reference;
    for (const provider of target ? [target.provider] : this.#runtime.targets.providers) {
      if (name && provider.kind === "agent" && provider.roles && Object.hasOwn(provider.roles, name))
        return provider.roles[name];
    }
    return undefined;
  }

  /** An agent acts, so it needs a log and the gate. The conversation is hidden, and kept for the audit trail. */
  async #chatWithAgent<S extends Schema>(history: Message[], options: SendOptions<S>): Promise<Chatted<Infer<S>>> {
    const last = history.at(-1);
    if (last?.role !== "user")
      throw invalidInput("The last message is not the user's.", "End with the message to answer.");
    const { copyInto, eraseSessions, eventsFromMessages } = await loadArchive();
    const { id } = await copyInto(this.#runtime, { hidden: true }, eventsFromMessages(history.slice(0, -1)));
    const { text, reason, usage, output, error, status } = await new Conversation(this.#runtime, { id }).send(
      last.parts,
      {
        ...options,
        tools: [],
      },
    ).result;
    const { sessions, targets, store } = this.#runtime;
    await sessions.closeAll(id);
    await eraseSessions(targets.providers, await store.read(id));
    if (status !== "completed") throw TurnwiseError.from(error ?? errorInfo(options.signal?.reason));
    if (options.output && reason !== "done") throw incomplete(reason);
    return { text, reason, usage, ...(output !== undefined && { output }) };
  }
}

export async function modelsOf(provider: Provider): Promise<ModelListing[]> {
  const { id, kind, name } = provider;
  const listed = (await answerInTime(provider, "models")).map((model) => ({
    ...model,
    reference: `${id}/${model.id}`,
    provider: id,
    kind,
  }));
  const roles = Object.keys((kind === "agent" && provider.roles) || {}).map((role) => ({
    id: role,
    reference: `${id}/${role}`,
    provider: id,
    kind: "role" as const,
  }));
  return [...(listed.length > 0 ? listed : [{ id, name, reference: id, provider: id, kind }]), ...roles];
}
