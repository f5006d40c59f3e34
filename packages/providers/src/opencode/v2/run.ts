import { setTimeout as sleep } from "node:timers/promises";
import type { JsonObject, Part } from "@turnwise/transcript";
import { nest, within } from "../../agent/index.ts";
import { eventually } from "../../agent/opencode/gate.ts";
import { type Decision, type GateCall, type Guard, outsideTurn } from "../../agent/opencode/guard.ts";
import { defined, listOf, objectOf, textOf } from "../../http/json.ts";
import { type Choice, Run, type RunContext } from "../run.ts";
import { hostToolName, questionOf, splitModel } from "../shapes.ts";
import { defaultModel, listModes, recordOfData } from "./catalog.ts";
import { promptOf } from "./history.ts";
import { refusedOnTheWay, withReadableFiles } from "./instructions.ts";
import { switchedOff } from "./tools.ts";
import { failureOf, Translator } from "./translate.ts";

/** OpenCode sends no event for a command's output. */
const outputPollMs = 250;

export class ExecutionRun extends Run {
  protected readonly translator: Translator;
  readonly #choice: Choice;
  /** The ids of the prompt and its steering messages in OpenCode's inbox. Empty for one that was refused. */
  readonly #posted: Promise<string>[] = [];
  readonly #accepted: string[] = [];
  readonly #delivered = new Set<unknown>();
  /** By call. */
  readonly #shells = new Map<string, string>();
  #isOver = false;

  constructor(context: RunContext, choice: Choice) {
    super(context);
    this.translator = new Translator(context.sessionId, context.cwd);
    this.#choice = choice;
  }

  async steer(input: Part[]): Promise<boolean> {
    await this.start.promise;
    if (this.#isOver || this.signal.aborted) return false;
    return this.#enqueue(input).then(Boolean, () => false);
  }

  toolPrefixOf(sessionId: string): string | undefined {
    return this.context.hasTools && sessionId === this.context.sessionId ? this.context.toolPrefix : undefined;
  }

  /** Answers the plugin before each model call: the instructions that may be sent, those to add, and the tools to hide. */
  async prepare(sessionId: string, { texts, tools, isStep }: JsonObject): Promise<object> {
    const { guard, cwd, instructions } = this.context;
    // The last call's usage may reach a limit, which has to stop this one.
    await eventually(() => (this.translator.isInStep(sessionId) ? undefined : true));
    const shown: string[] = [];
    for (const text of listOf(texts)) shown.push(await withReadableFiles(guard, cwd, textOf(text), this.signal));
    const isOwn = sessionId === this.context.sessionId;
    const added = [await guard.skippedInstructions(this.signal), isOwn && instructions].filter(Boolean).join("\n\n");
    const isHidden = (name: string): boolean =>
      switchedOff.test(name) || (hostToolName.test(name) && !(isOwn && this.isHostTool(name)));
    if (this.signal.aborted) return { refusal: outsideTurn.reason };
    if (isStep) this.translator.expectStep(sessionId);
    return { texts: shown, added, hidden: listOf(tools).map(textOf).filter(isHidden) };
  }

  protected async send(input: Part[]): Promise<unknown> {
    await this.#choose();
    return this.signal.aborted ? undefined : this.#enqueue(input);
  }

  protected react(type: string, data: JsonObject): void {
    if (type === "session.inbox.delivered") this.#delivered.add(data.inboxID);
    if (type === "form.created") this.track(this.#ask(objectOf(data.form)));
    if (type.startsWith("session.tool.")) this.#followShell(type, data);
    // OpenCode would ask for the rest, as after a cut. Only a steering message is a reason to go on.
    if (type === "session.step.ended" && this.translator.ranOut && this.#isAllDelivered()) void this.cancel();
    if (type === "session.retry.scheduled") {
      const failure = failureOf(data.error);
      // OpenCode would ask the model to go on from the cut, and the rest alone would pass for the answer.
      if (data.sessionID === this.context.sessionId && this.translator.wasCut)
        this.giveUp({ ...failure, code: "stream-cut" });
      else this.watchRetry(failure, Number(data.attempt) - 1, Number(data.at));
    }
    if (data.sessionID !== this.context.sessionId || !type.startsWith("session.execution.") || !this.translator.started)
      return;
    this.start.resolve();
    if (!this.translator.busy) this.#finish().catch((error) => this.fail(error));
  }

  protected async authorize(call: GateCall, request: Parameters<Guard["authorize"]>[1]): Promise<Decision> {
    const { guard, cwd } = this.context;
    if (switchedOff.test(call.tool)) return { decision: "deny", reason: "This tool is switched off." };
    const verdict = await guard.authorize(call, request);
    if (call.tool !== "read" || verdict.decision === "deny") return verdict;
    const target = guard.describe(call.tool, verdict.input ?? call.input).actions[0]?.target ?? cwd;
    const refused = await refusedOnTheWay(guard, cwd, target, this.signal);
    return refused
      ? { decision: "deny", reason: `This read would also load ${refused}, which was not allowed.` }
      : verdict;
  }

  protected async interrupt(): Promise<void> {
    if (this.#posted.length === 0) return;
    // An interrupt that comes before OpenCode is busy finds nothing to stop.
    await within(this.start.promise, 60_000);
    await this.#withdraw();
    if (this.translator.busy) await within(this.end.promise, 5000);
  }

  /** A session keeps its model, effort and mode, and the last two hold for one prompt only. */
  async #choose(): Promise<void> {
    const { server, sessionId, cwd } = this.context;
    const { model, variant, mode } = this.#choice;
    const session = await recordOfData(server, `/session/${sessionId}`, cwd);
    const agent = mode ?? (session.agent ? (await listModes(server, cwd))[0] : undefined);
    if (agent !== session.agent) await this.post("agent", { agent });

    const { variant: present, ...current } = objectOf(session.model);
    if (!model && !current.id && !variant) return;
    const wanted = model ? splitModel(model) : current.id ? current : await defaultModel(server, cwd);
    const isSame = wanted?.id === current.id && wanted?.providerID === current.providerID;
    if (isSame && (variant ?? "default") === (present ?? "default")) return;
    if (wanted) await this.post("model", { model: defined({ ...wanted, variant }) });
  }

  #enqueue(input: Part[]): Promise<string> {
    const id = this.post("prompt", promptOf(input)).then((reply) => textOf(objectOf(objectOf(reply).data).id));
    this.#posted.push(id.catch(() => ""));
    id.then((accepted) => this.#accepted.push(accepted), Boolean);
    return id;
  }

  #isAllDelivered(): boolean {
    return this.#accepted.filter((id) => this.#delivered.has(id)).length === this.#posted.length;
  }

  async #undelivered(): Promise<string[]> {
    const count = this.#posted.length;
    const ids = await Promise.all(this.#posted);
    return count < this.#posted.length ? this.#undelivered() : ids.filter((id) => id && !this.#delivered.has(id));
  }

  /** A message left in the inbox would reach the model in a later turn. */
  async #withdraw(): Promise<void> {
    const { server, sessionId, cwd } = this.context;
    for (const id of await this.#undelivered())
      await server.request("DELETE", `/session/${sessionId}/inbox/${id}`, { cwd });
    await this.post("interrupt");
  }

  async #finish(): Promise<void> {
    const { translator } = this;
    const isCutShort = translator.failure !== undefined || translator.reason === "refusal" || this.signal.aborted;
    if (isCutShort) this.#isOver = true;
    const waiting = await this.#undelivered();
    // A steering message that came just too late starts OpenCode again, and is answered in this turn.
    if (!isCutShort && (waiting.length > 0 || translator.busy)) return;
    this.#isOver = true;
    if (waiting.length > 0) await this.#withdraw();
    this.end.resolve();
  }

  async #ask({ id, sessionID, metadata, fields }: JsonObject): Promise<unknown> {
    const { host, server, cwd } = this.context;
    const path = `/session/${sessionID}/form/${id}`;
    const asked = listOf(fields).map(objectOf);
    const questions = asked.map(({ description, options, type }) =>
      questionOf({ question: description, options, multiple: type === "multiselect" }),
    );
    // Other forms ask for sign-ins and settings, which are for a terminal.
    const answers = objectOf(metadata).kind === "question" && (await host.ask(questions, { signal: this.signal }));
    // The interrupt closes it.
    if (this.signal.aborted) return undefined;
    // With a message, the model goes on.
    if (!answers) return server.request("DELETE", `${path}?message=Nobody%20answered.`, { cwd });
    const given = asked.flatMap(({ key, type }, place) => {
      const chosen = answers[place] ?? [];
      return chosen.length === 0 ? [] : [[key, type === "multiselect" ? chosen : chosen.join(", ")]];
    });
    return server.request("POST", `${path}/reply`, { cwd, body: { answer: Object.fromEntries(given) } });
  }

  #followShell(type: string, { sessionID, id, metadata }: JsonObject): void {
    const { server, cwd } = this.context;
    const { shellID, truncated } = objectOf(metadata);
    const key = `${sessionID}/${id}`;
    const shell = this.#shells.get(key);
    if (type === "session.tool.progress" && shellID && !shell) {
      this.#shells.set(key, textOf(shellID));
      // The call's result has the output too, so nothing is lost if this fails.
      this.#streamOutput(textOf(sessionID), textOf(id), textOf(shellID)).catch(() => {});
    }
    if (!shell || (type !== "session.tool.success" && type !== "session.tool.failed")) return;
    this.#shells.delete(key);
    // OpenCode keeps each output in a file, unscreened. Only a long one's is named in the session, for erasing to find.
    if (truncated !== true) this.track(server.request("DELETE", `/shell/${shell}`, { cwd }));
  }

  async #streamOutput(sessionId: string, callId: string, shell: string): Promise<void> {
    const { server, host, cwd } = this.context;
    const activityId = this.translator.activityOf(sessionId, callId);
    const isRunning = (): boolean =>
      !this.signal.aborted && this.translator.activityOf(sessionId, callId) === activityId;
    let cursor: unknown = 0;
    while (activityId) {
      await sleep(outputPollMs, undefined, { signal: this.signal });
      if (!isRunning()) return;
      const page = await recordOfData(server, `/shell/${shell}/output?cursor=${cursor}`, cwd);
      const text = textOf(page.output);
      const parents = this.translator.parentsOf(sessionId) ?? [];
      if (text && isRunning()) host.emit(nest(parents, { type: "activity.delta", activityId, field: "output", text }));
      cursor = page.cursor;
    }
  }
}
