import type { Tool } from "@turnwise/tools";
import { admit, type Candidate, untilAborted } from "@turnwise/tools/gate";
import { type Activity, isSettled, messageOf, type Question, type TurnResult } from "@turnwise/transcript";
import type { AgentEvent, AgentHost, AuthorizeRequest, SpawnOptions } from "@turnwise/transcript/provider";
import type { Runtime } from "../../api/runtime.ts";
import { longId, shortId } from "../../ids.ts";
import { loadBlobs } from "../../log/blobs.ts";
import { resultOf } from "../../log/history.ts";
import { ask, type CallSite, portFor, runOne } from "../calls.ts";
import type { Run } from "../run.ts";
import { Attachment } from "./attachment.ts";
import { type Outlasting, recordEnd } from "./background.ts";
import { failedResult, spawn } from "./spawn.ts";

const NO_TURN = "No turn is running, so nothing can be approved.";

/** The host that an agent's session holds for its whole life. It leads to whichever run is prompting the session. */
export class AgentLink implements AgentHost {
  readonly #runtime: Runtime;
  readonly #conversationId: string;
  #reference: string;
  #attachment: Attachment | undefined;
  /** Aborts what the attached prompt still has at the gate when it ends. */
  #prompt = new AbortController();
  /** Activities that outlived their prompt, by the agent's id. */
  #background: (Outlasting & { agentId: string })[] = [];
  #severed = false;
  opening = true;

  constructor(runtime: Runtime, conversationId: string, reference: string) {
    this.#runtime = runtime;
    this.#conversationId = conversationId;
    this.#reference = reference;
  }

  get hasBackgroundWork(): boolean {
    return this.#background.length > 0;
  }

  attach(run: Run, reference: string, tools: readonly Tool[]): Attachment {
    this.#reference = reference;
    this.#prompt = new AbortController();
    this.#attachment = new Attachment(run, reference, tools);
    return this.#attachment;
  }

  detach(): void {
    if (!this.#attachment) return;
    const { run, ids } = this.#attachment;
    const { revision } = run.turn.driver.conversation;
    this.#attachment = undefined;
    this.#prompt.abort(new Error("The agent's turn is over."));
    for (const [agentId, id] of ids) {
      const activity = run.scope.activity(id);
      if (activity?.status !== "background") continue;
      if (run.worker || this.#severed) run.scope.upsert(id, { status: "interrupted" });
      else this.#background.push({ agentId, turnId: run.turn.id, revision, activity, step: run.scope.stepOf(id) });
    }
  }

  /** The session is closing, and takes its background work with it. */
  sever(): void {
    this.#severed = true;
    for (const { agentId } of this.#background) this.#endInBackground({ id: agentId, status: "interrupted" });
  }

  readonly emit = (event: AgentEvent): void => {
    const isEarlier = (id: string): boolean => this.#background.some(({ agentId }) => agentId === id);
    if (event.type === "activity.upsert" && isEarlier(event.activity.id)) {
      this.#endInBackground(event.activity);
      if (!this.#attachment?.ids.has(event.activity.id)) return;
    }
    // An agent may replay its history as it opens, which the log already has.
    const isAuthorized = event.type === "activity.upsert" && this.#attachment?.ids.has(event.activity.id);
    if (this.opening && event.type !== "notice" && !isAuthorized) return;
    if (event.type === "activity.event") this.#standIn(event.activityId);
    this.#attachment?.emit(event);
  };

  readonly authorize = async (request: AuthorizeRequest): ReturnType<AgentHost["authorize"]> => {
    await this.#attachment?.written;
    const site = this.#site(request);
    if (!site || !this.#attachment) return { decision: "deny", reason: NO_TURN };
    const { kind, name, input, intent } = request;
    // An agent may ask again under one id, as when it retries a command outside its sandbox.
    const known = site.scope.activity(this.#attachment.idOf(request.id));
    if (known && isSettled(known)) this.#attachment.ids.delete(request.id);
    const id = this.#attachment.idOf(request.id);
    site.scope.upsert(id, site.turn.mask.value({ kind, name, input, title: intent.title }));
    try {
      const port = portFor(site, id);
      const admission = await admit({ ...candidateOf(request), screenText: port.screenText }, port);
      return admission.allowed
        ? { decision: "allow", ...(admission.edited && { input: admission.value }) }
        : { decision: "deny", reason: admission.reason };
    } catch (error) {
      return { decision: "deny", reason: messageOf(error) };
    }
  };

  readonly consult: AgentHost["consult"] = async (action) => {
    const site = this.#site({});
    if (!site) return "deny";
    const { policy, grants, context } = portFor(site, "");
    return (await policy.decide({ ...context, tool: action.effect, input: {}, actions: [action] }, grants)).decision;
  };

  readonly screen: AgentHost["screen"] = async (result) => {
    const attachment = this.#attachment;
    try {
      return attachment ? await untilAborted(attachment.run.signal, attachment.screen(result)) : { text: NO_TURN };
    } catch (error) {
      return { text: messageOf(error) };
    }
  };

  readonly ask = async (
    questions: Question[],
    options: { signal?: AbortSignal } = {},
  ): Promise<string[][] | undefined> => {
    const site = this.#site(options);
    return site && ask(site, questions).catch(() => undefined);
  };

  readonly callTool: AgentHost["callTool"] = async (call) => {
    await this.#attachment?.written;
    const site = this.#site(call);
    if (!site || !this.#attachment) return { text: NO_TURN, isError: true };
    const { tools } = this.#attachment;
    const { name, input } = call;
    const id = shortId();
    site.scope.upsert(id, { name, input: input ?? {}, kind: tools.find((tool) => tool.name === name)?.kind });
    try {
      await runOne(site, site.scope.activity(id) as Activity, tools);
      const { text, isError, attachments } = resultOf(site.scope.activity(id) as Activity);
      return {
        text,
        isError,
        ...(attachments && { attachments: await loadBlobs(this.#runtime.store, this.#conversationId, attachments) }),
      };
    } catch (error) {
      // A plugin that refuses a result fails the turn, just as it does on a model.
      if (!site.signal.aborted) site.turn.stop(error);
      site.scope.upsert(id, { status: "cancelled" });
      return { text: messageOf(error), isError: true };
    }
  };

  readonly spawn = async (options: SpawnOptions): Promise<TurnResult> => {
    const site = this.#site(options);
    return site && this.#attachment
      ? spawn(this.#attachment.run, options, site.signal)
      : failedResult(new Error(NO_TURN));
  };

  readonly wake = (): void => {
    if (this.#severed || this.#runtime.closing) return;
    const event = {
      type: "turn.queued" as const,
      input: [],
      options: { model: [this.#reference] },
      origin: "agent" as const,
    };
    this.#inLine(() => this.#runtime.post(this.#conversationId, { type: "send", id: longId(), event }));
  };

  /** What an agent does between turns is stored in order, and never in the middle of a redaction. */
  #inLine(work: () => Promise<unknown>): void {
    this.#runtime.inBackground(this.#runtime.inLine(this.#conversationId, work));
  }

  #site({ parents, signal }: { parents?: string[]; signal?: AbortSignal }): CallSite | undefined {
    const attachment = this.#attachment;
    if (!attachment || attachment.refusal || attachment.run.signal.aborted) return undefined;
    attachment.produced = true;
    if (parents?.[0]) this.#standIn(parents[0]);
    const signals = [attachment.run.signal, this.#prompt.signal, ...(signal ? [signal] : [])];
    const { turn, readOnly } = attachment.run;
    return { turn, readOnly, ...attachment.locate(parents), signal: AbortSignal.any(signals) };
  }

  /** A sub-agent from an earlier turn gets a row in this one for what it does now. With no input, it is not history. */
  #standIn(agentId: string): void {
    const earlier = this.#background.find((entry) => entry.agentId === agentId)?.activity;
    if (!earlier || !this.#attachment || this.#attachment.ids.has(agentId)) return;
    const { kind, name, title, status } = earlier;
    this.#attachment.run.scope.upsert(this.#attachment.idOf(agentId), { kind, name, title, status });
  }

  #endInBackground({ id, ...changes }: Pick<Activity, "id"> & Partial<Activity>): void {
    const { status } = changes;
    if (!status || !isSettled({ status })) return;
    const defined = Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
    for (const earlier of this.#background.filter(({ agentId }) => agentId === id))
      this.#inLine(() => recordEnd(this.#runtime, this.#conversationId, earlier, { ...defined, status }));
    this.#background = this.#background.filter(({ agentId }) => agentId !== id);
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
