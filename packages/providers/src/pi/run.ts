import type { FinishReason, JsonObject, Part } from "@turnwise/transcript";
import type { AgentHost } from "@turnwise/transcript/provider";
import { z } from "zod";
import { agentError, within } from "../agent/index.ts";
import { answerDialog, type Dialog, dialog } from "./dialogs.ts";
import { hideMentions } from "./mentions.ts";
import type { Rpc } from "./rpc.ts";
import { type Offer, OMP_BOOKKEEPING } from "./tools.ts";
import { endsRun, Translator } from "./translate.ts";
import * as wire from "./wire.ts";

const ABORT_GRACE_MS = 5000;
const STEER_GRACE_MS = 1000;

/** The agent dealt with the input by itself, and no run follows. */
const handled = z.union([
  z.object({ disposition: z.literal("handled") }),
  z.object({ agentInvoked: z.literal(false) }),
]);

export interface RunContext {
  rpc: Rpc;
  host: AgentHost;
  offers: ReadonlyMap<string, Offer>;
  home: string;
}

/** One prompt, from its sending until the agent has stopped. */
export class Run {
  readonly #context: RunContext;
  readonly #isReadOnly: boolean;
  readonly #translator: Translator;
  readonly #ended = Promise.withResolvers<Error | undefined>();
  readonly #dialogs = new Map<string, AbortController>();
  /** The steering messages that the model has not been given yet. */
  readonly #steers: string[] = [];
  #isSent = false;
  #isOver = false;
  #isCancelled = false;
  #steerTimer: NodeJS.Timeout | undefined;

  constructor(context: RunContext, isReadOnly: boolean) {
    this.#context = context;
    this.#isReadOnly = isReadOnly;
    this.#translator = new Translator({
      bookkeeping: context.rpc.dialect.id === "omp" ? OMP_BOOKKEEPING : [],
      offered(name) {
        const offer = context.offers.get(name);
        return offer?.role === "host" ? offer.hostName : offer?.name;
      },
    });
  }

  /** Sends the input, or without one follows a run that the agent began. Resolves when the agent has stopped. */
  async start(input?: Part[]): Promise<{ reason?: FinishReason }> {
    const { rpc } = this.#context;
    this.#isSent = true;
    if (input && !this.#isCancelled) {
      this.#send(input, "followUp").then(
        (runs) => runs || this.end(),
        (error) => this.end(error),
      );
    }
    const error = await this.#ended.promise;
    if (this.#isCancelled) return {};
    if (error) throw error;
    const { outcome } = this.#translator;
    if ("reason" in outcome) return outcome;
    throw agentError(rpc.dialect.program, { ...outcome.failure, message: rpc.process.redact(outcome.failure.message) });
  }

  receive(frame: JsonObject): void {
    const { rpc, host } = this.#context;
    if (frame.type === "extension_ui_request") this.#request(frame);
    for (const event of this.#translator.translate(frame)) {
      host.emit(event.type === "notice" ? { ...event, message: rpc.process.redact(event.message) } : event);
    }
    if (frame.type === "agent_start") clearTimeout(this.#steerTimer);
    // An abort that overtook its prompt stopped nothing.
    if (frame.type === "agent_start" && this.#isCancelled) rpc.process.send({ type: "abort" });
    if (frame.type === "message_start" && this.#steers.length > 0) this.#delivered(frame.message);
    // Oh My Pi accepts a prompt first, and says later that it failed or started no run.
    if (frame.type === "response" && frame.command === "prompt" && !frame.success) this.end(rpc.error(frame.error));
    if (frame.type === "prompt_result" && frame.agentInvoked === false && this.#steers.pop() === undefined) this.end();
    if (!endsRun(rpc.dialect.id, frame) || !this.#isSent) return;
    // A steering message that crossed the end starts a run of its own, which belongs to this prompt.
    if (this.#steers.length === 0 || this.#isCancelled) this.end();
    else this.#steerTimer = setTimeout(() => this.end(), STEER_GRACE_MS);
  }

  async steer(input: Part[]): Promise<boolean> {
    if (!this.#isSent || this.#isOver || this.#isCancelled) return false;
    this.#steers.push(this.#promptFields(input).message);
    // The `steer` command would only queue the message if the agent had just stopped.
    return this.#send(input, "steer").then(
      () => true,
      () => false,
    );
  }

  async cancel(): Promise<void> {
    const { rpc } = this.#context;
    this.#isCancelled = true;
    if (!this.#isSent) return this.end();
    if (rpc.dialect.id === "pi") rpc.process.send({ type: "clear_queue" });
    rpc.process.send({ type: "abort" });
    // An open dialog holds up the abort. Closing it first would let the model go on.
    this.#withdrawDialogs();
    await within(this.#ended.promise, ABORT_GRACE_MS);
    // Oh My Pi cannot clear its queue, and would start a new run with a steering message that is left in it.
    if (!this.#isOver || (rpc.dialect.id === "omp" && this.#steers.length > 0)) await rpc.process.close();
  }

  end(error?: Error): void {
    this.#isOver = true;
    clearTimeout(this.#steerTimer);
    this.#withdrawDialogs();
    this.#ended.resolve(error);
  }

  async #send(input: Part[], streamingBehavior: "steer" | "followUp"): Promise<boolean> {
    // The reply may wait for a compaction, or for a dialog of one of the user's extensions.
    const reply = await this.#context.rpc.request(
      "prompt",
      { ...this.#promptFields(input), streamingBehavior },
      { timeoutMs: Infinity },
    );
    return !handled.safeParse(reply).success;
  }

  #delivered(raw: unknown): void {
    const message = wire.message.safeParse(raw).data;
    const index = message?.role === "user" ? this.#steers.indexOf(wire.textOf(message.content)) : -1;
    if (index >= 0) this.#steers.splice(index, 1);
  }

  #request(frame: JsonObject): void {
    const { host, rpc } = this.#context;
    if (frame.method === "cancel") this.#dialogs.get(String(frame.targetId))?.abort();
    if (frame.method === "notify" && typeof frame.message === "string") {
      const level = frame.notifyType === "warning" || frame.notifyType === "error" ? "warning" : "info";
      host.emit({ type: "notice", code: "agent-message", level, message: rpc.process.redact(frame.message) });
    }
    const asked = dialog.safeParse(frame).data;
    if (asked) void this.#answer(asked);
  }

  async #answer(asked: Dialog): Promise<void> {
    const { rpc, ...shared } = this.#context;
    const controller = new AbortController();
    const respond = (fields: JsonObject): void => {
      if (this.#dialogs.delete(asked.id)) rpc.process.send({ type: "extension_ui_response", id: asked.id, ...fields });
    };
    this.#dialogs.set(asked.id, controller);
    if (this.#isCancelled || this.#isOver) return respond({ cancelled: true });
    const { signal } = controller;
    signal.addEventListener("abort", () => respond({ cancelled: true }));
    const context = {
      ...shared,
      dialect: rpc.dialect.id,
      translator: this.#translator,
      isReadOnly: this.#isReadOnly,
      signal,
    };
    respond(await answerDialog(asked, context).catch(() => ({ cancelled: true })));
  }

  #withdrawDialogs(): void {
    for (const controller of this.#dialogs.values()) controller.abort();
  }

  /** A leading slash would run one of the agent's commands, which pass no gate and can change its settings. */
  #promptFields(input: Part[]): { message: string; images?: wire.Block[] } {
    const blocks = wire.blocksOf(input);
    const images = blocks.filter(({ type }) => type === "image");
    const text = wire.textOf(blocks).replace(/^\/(?!skill:)/, " /");
    const message = this.#context.rpc.dialect.id === "omp" ? hideMentions(text) : text;
    return { message, ...(images.length > 0 && { images }) };
  }
}
