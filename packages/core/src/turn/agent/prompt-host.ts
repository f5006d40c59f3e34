import { setImmediate as nextTick } from "node:timers/promises";
import type { Tool } from "@turnwise/tools";
import { admit, type Candidate, MAX_DEPTH, untilAborted, withinDepth } from "@turnwise/tools/gate";
import { type Activity, isSettled, messageOf, type TurnResult } from "@turnwise/transcript";
import type { AgentEvent, AgentHost, AuthorizeRequest, SpawnOptions } from "@turnwise/transcript/provider";
import { shortId } from "../../ids.ts";
import { loadBlobs } from "../../log/blobs.ts";
import { resultOf } from "../../log/history.ts";
import type { Attempt } from "../attempt.ts";
import { ask, type CallSite, portFor, runOne } from "../calls.ts";
import { mayConnect } from "../confinement.ts";
import type { StepPreparer } from "../prepare-step.ts";
import type { Run } from "../run.ts";
import { type LinkedHost, NO_TURN, type Outlasting } from "./link.ts";
import { Reports } from "./reports.ts";

const TOO_DEEP = `The arguments are nested more than ${MAX_DEPTH} deep, so the call did not run.`;

export type Spawn = (options: SpawnOptions, signal: AbortSignal, parent: Run) => Promise<TurnResult>;

/**
 * Sends an agent's requests to the gate of the run that it works for. It serves one prompt, or the opening of a
 * session.
 */
export class PromptHost implements LinkedHost {
  readonly reports: Reports;
  readonly #run: Run;
  readonly #tools: readonly Tool[];
  readonly #spawn: Spawn;
  readonly #isOpening: boolean;
  /** Aborts what is still at the gate when the prompt ends. */
  readonly #prompt = new AbortController();

  constructor(
    {
      attempt,
      tools,
      spawn,
      preparer,
    }: { attempt: Attempt; tools: readonly Tool[]; spawn: Spawn; preparer: StepPreparer },
    { isOpening = false } = {},
  ) {
    this.reports = new Reports(attempt.run, attempt.target, preparer);
    this.#run = attempt.run;
    this.#tools = tools;
    this.#spawn = spawn;
    this.#isOpening = isOpening;
  }

  emit(event: AgentEvent): void {
    // An agent may replay its history as it opens, which the log already has.
    const isNews =
      !this.#isOpening || event.type === "notice" || (event.type === "activity.upsert" && this.has(event.activity.id));
    if (isNews) this.reports.add(event);
  }

  readonly authorize: AgentHost["authorize"] = async (request) => {
    const site = await this.#siteOfAction(request);
    if (!site) return { decision: "deny", reason: NO_TURN };
    if (!withinDepth(request.input)) return { decision: "deny", reason: TOO_DEEP };
    const { reports } = this;
    const { kind, name, input, intent } = request;
    // An agent may ask again under one id, as when it retries a command outside its sandbox.
    const known = site.scope.activity(reports.idOf(request.id));
    if (known && isSettled(known)) reports.ids.delete(request.id);
    const id = reports.idOf(request.id);
    site.scope.upsert(id, site.turn.mask.value({ kind, name, input, title: intent.title }));
    try {
      const port = portFor(site, id);
      const admission = await site.turn.hold(() =>
        admit({ ...candidateOf(request), screenText: port.screenText }, port),
      );
      if (!admission.allowed) await this.#actionEnded();
      return admission.allowed
        ? { decision: "allow", ...(admission.edited && { input: structuredClone(admission.value) }) }
        : { decision: "deny", reason: admission.reason };
    } catch (error) {
      return { decision: "deny", reason: messageOf(error) };
    }
  };

  readonly callTool: AgentHost["callTool"] = async (call) => {
    const site = await this.#siteOfAction(call);
    if (!site) return { text: NO_TURN, isError: true };
    if (!withinDepth(call.input)) return { text: TOO_DEEP, isError: true };
    const { turn, scope } = site;
    const { name, input } = call;
    const id = shortId();
    const kind = this.#tools.find((tool) => tool.name === name)?.kind;
    scope.upsert(id, turn.mask.value({ name, kind, input: input ?? {} }));
    try {
      await runOne(site, scope.activity(id) as Activity, this.#tools);
      await this.#actionEnded();
      const { text, isError, attachments } = resultOf(scope.activity(id) as Activity);
      const loaded = attachments && (await loadBlobs(turn.services.store, turn.info.conversationId, attachments));
      return { text, isError, ...(loaded && { attachments: loaded }) };
    } catch (error) {
      // A plugin that refuses a result fails the turn, just as it does on a model.
      if (!site.signal.aborted) turn.stop(error);
      scope.upsert(id, { status: "cancelled" });
      return { text: messageOf(error), isError: true };
    }
  };

  readonly consult: AgentHost["consult"] = async (action) => {
    const site = await this.#site({});
    if (!site) return "deny";
    const { policy, grants, context } = portFor(site, "");
    return (await policy.decide({ ...context, tool: action.effect, input: {}, actions: [action] }, grants)).decision;
  };

  readonly mayConnect: LinkedHost["mayConnect"] = async (action) => {
    const site = await this.#site({});
    return site !== undefined && mayConnect(site, action, (id) => portFor(site, id));
  };

  readonly screen: AgentHost["screen"] = (result) =>
    untilAborted(this.#run.signal, this.reports.screen(result)).catch((error) => ({ text: messageOf(error) }));

  readonly ask: AgentHost["ask"] = async (questions, options = {}) => {
    const site = await this.#site(options);
    return site?.turn.hold(() => ask(site, questions)).catch(() => undefined);
  };

  readonly spawn: AgentHost["spawn"] = (options) => {
    this.reports.produced = true;
    return this.#spawn(options, this.#signalWith(options.signal), this.#run);
  };

  has(agentId: string): boolean {
    return this.reports.ids.has(agentId);
  }

  /** The placeholder has no `input`, so it stays out of the history that models see. */
  standIn({ agentId, activity: { kind, name, title, status } }: Outlasting): void {
    this.#run.scope.upsert(this.reports.idOf(agentId), { kind, name, title, status });
  }

  end(mayOutlast: boolean): Outlasting[] {
    const { scope, worker, turn } = this.#run;
    const { revision } = turn.port.conversation;
    this.#prompt.abort(new Error("The agent's turn is over."));
    const outlasting: Outlasting[] = [];
    for (const [agentId, id] of this.reports.ids) {
      const activity = scope.activity(id);
      if (activity?.status !== "background") continue;
      if (worker || !mayOutlast) scope.upsert(id, { status: "interrupted" });
      else outlasting.push({ agentId, turnId: turn.record.id, revision, activity, step: scope.stepOf(id) });
    }
    return outlasting;
  }

  async #siteOfAction(call: { parents?: string[]; signal?: AbortSignal }): Promise<CallSite | undefined> {
    const site = await this.#site(call);
    await this.reports.steps.prepared;
    this.reports.steps.asks();
    if (site && !this.reports.steps.halt && !site.turn.stopOn?.isReached) return site;
    await this.#letCancelGoFirst();
    return undefined;
  }

  async #actionEnded(): Promise<void> {
    this.reports.steps.actionEnded();
    await this.reports.steps.prepared;
    await this.#letCancelGoFirst();
  }

  /**
   * Waits a tick if the agent is being stopped, so that the cancel reaches it before our reply does. Otherwise it would
   * call its model once more.
   */
  async #letCancelGoFirst(): Promise<void> {
    if (this.reports.steps.halt || this.#run.signal.aborted) await nextTick();
  }

  /**
   * Waits until the agent's earlier reports are logged, and then returns where in the run this call belongs. Returns
   * `undefined` if no more calls may start.
   */
  async #site({ parents, signal }: { parents?: string[]; signal?: AbortSignal }): Promise<CallSite | undefined> {
    const { reports } = this;
    const { turn, readOnly } = this.#run;
    await reports.written;
    if (reports.refusal || this.#run.signal.aborted || this.#prompt.signal.aborted) return undefined;
    reports.produced = true;
    return { turn, readOnly, ...reports.locate(parents), signal: this.#signalWith(signal) };
  }

  #signalWith(own: AbortSignal | undefined): AbortSignal {
    return AbortSignal.any([this.#run.signal, this.#prompt.signal, ...(own ? [own] : [])]);
  }
}

function candidateOf({ needsApproval, name, input, intent, describe }: AuthorizeRequest): Candidate {
  return {
    name,
    input,
    // Unlike the host's own tools, an agent's tool that we know nothing about has to ask.
    needsApproval: needsApproval || intent.actions.some(({ effect }) => effect === "tool") || undefined,
    editable: describe !== undefined,
    examine: async (value) => ({ value, intent: value === input || !describe ? intent : describe(value) }),
  };
}
