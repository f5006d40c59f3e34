import type { JsonObject, Part } from "@turnwise/transcript";
import { within } from "../../agent/index.ts";
import type { Decision, GateCall, Guard } from "../../agent/opencode/guard.ts";
import { harmlessTools } from "../../agent/opencode/tools.ts";
import { listOf, objectOf, textOf } from "../../http/json.ts";
import { type Choice, Run, type RunContext } from "../run.ts";
import { questionOf, splitModel } from "../shapes.ts";
import { partsOf } from "./history.ts";
import { Translator } from "./translate.ts";

/** When its loop breaks down, OpenCode goes idle first and gives the error after that. */
const LATE_ERROR_MS = 1000;

export class PromptRun extends Run {
  protected readonly translator: Translator;
  /** What goes with each message: model, mode, instructions and tools. */
  readonly #body: JsonObject;
  readonly #allowed = new Set<string>();
  /** Resolves to the id of the newest steering message. */
  #steered: Promise<string> | undefined;
  #wasStopped = false;

  constructor(context: RunContext, { model, variant, mode, isFirst }: Choice) {
    super(context);
    this.translator = new Translator(context.sessionId);
    const { providerID, id: modelID } = splitModel(model ?? "");
    this.#body = {
      system: context.instructions,
      model: model ? { providerID, modelID } : undefined,
      variant,
      agent: mode,
    };
    // OpenCode keeps the rules that hide other sessions' tools, and storing them again delays a turn.
    if (isFirst) this.#body.tools = { "turnwise??????_*": false, [`${context.toolPrefix}*`]: true };
  }

  async steer(input: Part[]): Promise<boolean> {
    await this.start.promise;
    if (this.translator.stopped || this.signal.aborted) return false;
    // Stored without a reply, it joins the running loop, and cannot start a second one behind our back.
    const body = { ...this.#body, parts: partsOf(input), noReply: true };
    const earlier = this.#steered;
    const stored = (async () => {
      await earlier;
      return textOf(objectOf(objectOf(await this.post("message", body)).info).id);
    })();
    this.#steered = stored.catch(() => earlier ?? "");
    return stored.then(Boolean, () => false);
  }

  override async decide(call: GateCall, hungUp: AbortSignal): Promise<Decision> {
    const decision = await super.decide(call, hungUp);
    if (decision.decision === "allow") this.#allowed.add(`${call.sessionId}/${call.callId}`);
    return decision;
  }

  protected send(input: Part[]): Promise<unknown> {
    return this.post("prompt_async", { ...this.#body, parts: partsOf(input) });
  }

  protected react(type: string, properties: JsonObject): void {
    if (type === "permission.asked") this.track(this.#permit(properties));
    if (type === "question.asked") this.track(this.#ask(properties));
    if (this.translator.started) this.start.resolve();
    const { type: status, message, attempt, next } = objectOf(properties.status);
    if (status === "retry") this.watchRetry({ message: textOf(message) }, Number(attempt), Number(next));
    const hasJustStopped = this.translator.stopped && !this.#wasStopped;
    this.#wasStopped = this.translator.stopped;
    if (hasJustStopped) this.#finish().catch((error) => this.fail(error));
  }

  protected async authorize(call: GateCall, request: Parameters<Guard["authorize"]>[1]): Promise<Decision> {
    const { guard, server, cwd } = this.context;
    const resumed = call.tool === "task" && textOf(objectOf(call.input).task_id);
    if (resumed) {
      // OpenCode would let the model take up any session as its sub-agent, another conversation's too.
      const session = await server.request("GET", `/session/${encodeURIComponent(resumed)}`, { cwd });
      if (objectOf(session).parentID !== call.sessionId) return { decision: "deny", reason: "There is no such task." };
    }
    return guard.authorize(call, request);
  }

  protected async interrupt(): Promise<void> {
    // An abort that comes before OpenCode is busy finds nothing to stop.
    await within(this.start.promise, 60_000);
    if (!this.translator.stopped) await this.post("abort");
    await within(this.end.promise, 5000);
  }

  /** OpenCode's own rules ask after our gate has decided. The reply is never `always`, which other sessions share. */
  #permit({ id, sessionID, permission, tool }: JsonObject): Promise<unknown> {
    const passed = harmlessTools.has(textOf(permission)) || this.#allowed.has(`${sessionID}/${objectOf(tool).callID}`);
    // A rejection without a message would end the turn.
    const refusal = { reply: "reject", message: `The host did not allow this (${textOf(permission)}).` };
    const body = passed && !this.signal.aborted ? { reply: "once" } : refusal;
    return this.context.server.request("POST", `/permission/${id}/reply`, { cwd: this.context.cwd, body });
  }

  async #ask({ id, questions }: JsonObject): Promise<unknown> {
    const { host, server, cwd } = this.context;
    const answers = await host.ask(listOf(questions).map(questionOf), { signal: this.signal });
    if (this.signal.aborted) return server.request("POST", `/question/${id}/reject`, { cwd });
    // Empty answers read as "unanswered" and let the model go on, where a rejection ends the turn.
    const body = { answers: answers ?? listOf(questions).map(() => []) };
    return server.request("POST", `/question/${id}/reply`, { cwd, body });
  }

  async #finish(): Promise<void> {
    const { translator } = this;
    const steered = await this.#steered;
    if (translator.failure || this.signal.aborted) return this.end.resolve();
    if (!steered || translator.answered >= steered) return translator.isWhole ? this.end.resolve() : this.#endShort();
    // The loop ended just before the steering message was stored. An empty prompt starts it again.
    this.#steered = undefined;
    translator.started = translator.stopped = this.#wasStopped = false;
    await this.send([]);
  }

  /** OpenCode is idle with no answer. Unless it goes on after all, that is a failure. */
  async #endShort(): Promise<void> {
    const { translator } = this;
    if ((await within(this.end.promise, LATE_ERROR_MS)) || !translator.stopped || translator.isWhole) return;
    translator.failure ??= { message: "it stopped before its model had answered", code: "stream-cut" };
    this.end.resolve();
  }
}
