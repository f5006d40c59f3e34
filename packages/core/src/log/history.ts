import { outputText } from "@turnwise/tools/gate";
import { type Activity, type EventBody, isSettled, type Part, type Section } from "@turnwise/transcript";
import { CONTINUE, type Message } from "@turnwise/transcript/provider";
import { fileTokens, tokensOf, tokensOfAll } from "./tokens.ts";

type Assistant = Extract<Message, { role: "assistant" }>;
export type Binding = EventBody<"session.bound">;
/** With the number of the run that made it. */
export type Compaction = EventBody<"context.compacted"> & { run: number };

/** The results of calls that were cut off at the gate, and so cannot have partly run. */
export const NOT_STARTED = "[This call was interrupted by a restart before it could start. It did not run.]";
export const APPROVED_NOT_STARTED =
  "[This call was approved, but a restart interrupted it before it could start. Make exactly the same call again.]";

interface Input {
  parts: Part[];
  seq: number;
}

/** An assistant message that may still gain text or results. */
interface Draft extends Pick<Assistant, "text" | "reasoning" | "vendor"> {
  seq: number;
  calls: Map<string, Activity>;
  /** User messages that came while calls were open. They go after the results. */
  deferred: Input[];
}

/** The fold of a log into neutral messages: all of them, whatever was compacted. Wherever the log is cut, each call has a result. */
export class History {
  /** The last session of each agent. */
  readonly bindings = new Map<string, Binding>();
  /** For each model reference, the keys of the parts that its service has refused. A set never changes. */
  refused = new Map<string, ReadonlySet<string>>();
  /** The ways in which it has been shortened, oldest first. Each stands alone. */
  compactions: Compaction[] = [];
  /** How many runs have ended. */
  run = 0;
  /** The last content item alone. Its message also holds any commentary that came before it. */
  lastSaid = "";
  /** The deferred call that the running turn carries out. An earlier message has the call, so only its outcome is added. */
  decidedCall: string | undefined;
  /** The size of the closed messages. Unlike `read`, looking at it changes nothing. */
  tokens = 0;
  #messages: Message[] = [];
  /** The `seq` at which each message began. A call's results share that of their assistant message. */
  #seqs: number[] = [];
  #inputs: Input[] = [];
  private hasMedia = false;
  readonly #unweighed = new Set<Part>();
  /** The `seq` of each attachment's message, and of the last notice with each text. */
  readonly #attachedAt = new WeakMap<Part, number>();
  private readonly noticedAt = new Map<string, number>();
  #draft: Draft | undefined;
  /** Activities that were still in the background when their message was closed. */
  private readonly outlasting = new Set<string>();
  /** The `seq` of the last thing that a provider said or did. */
  private producedAt = 0;

  /** Reading closes the assistant message in progress, so read only between steps. */
  read(): { messages: readonly Message[]; seqs: readonly number[]; tokens: number; hasMedia: boolean } {
    this.#closeDraft();
    return { messages: this.#messages, seqs: this.#seqs, tokens: this.tokens, hasMedia: this.hasMedia };
  }

  /** What the user said, without what plugins added to it. */
  get inputs(): readonly Input[] {
    return this.#inputs;
  }

  /** Whether the messages so far can no longer change. The last one can, while it is the user's. */
  get isFinal(): boolean {
    return !this.#draft && this.#messages.at(-1)?.role !== "user";
  }

  /** Puts back some messages of a saved fold. The rest of that fold has counted them already. */
  restore(messages: readonly Message[], seqs: readonly number[], inputs: readonly Input[]): void {
    for (const message of messages) this.#messages.push(message);
    for (const seq of seqs) this.#seqs.push(seq);
    for (const input of inputs) this.#inputs.push(input);
    if (!this.hasMedia) return;
    for (const [index, message] of messages.entries()) this.#noteAttachments(message, seqs[index] ?? 0);
  }

  /** The messages so far, without the one in progress. */
  fork(): History {
    const copy = new History();
    copy.refused = new Map(this.refused);
    for (const [index, message] of this.#messages.entries()) copy.#push(message, this.#seqs[index] ?? 0);
    copy.#inputs = [...this.#inputs];
    return Object.assign(copy, { compactions: [...this.compactions], run: this.run });
  }

  /** Counts each new file by its size. */
  async weigh(tokensOfFile: (file: Part) => Promise<number>): Promise<void> {
    this.#closeDraft();
    if (this.#unweighed.size === 0) return;
    for (const file of this.#unweighed) {
      fileTokens.set(file, await tokensOfFile(file));
      this.#unweighed.delete(file);
    }
    this.tokens = tokensOfAll(this.#messages);
  }

  /** Whether a notice has said this since the attachment came. */
  hasNoticed(message: string, attachment: Part): boolean {
    return (this.noticedAt.get(message) ?? 0) > (this.#attachedAt.get(attachment) ?? Infinity);
  }

  addInput(parts: Part[], seq: number, { isOurs = parts === CONTINUE } = {}): void {
    if (!isOurs) this.#inputs.push({ parts, seq });
    if (this.#draft && !allEnded(this.#draft)) return void this.#draft.deferred.push({ parts, seq });
    this.#closeDraft();
    this.#push({ role: "user", parts }, seq);
  }

  /** Puts what the last message became in its place. What plugins added before it stays. */
  #expandInput(parts: Part[]): void {
    this.#closeDraft();
    const [typed, last] = [this.#inputs.at(-1), this.#messages.at(-1)];
    if (!typed || last?.role !== "user") return;
    this.#inputs[this.#inputs.length - 1] = { parts, seq: typed.seq };
    this.#replaceLast([...last.parts.slice(0, -typed.parts.length), ...parts]);
  }

  #replaceLast(parts: Part[]): void {
    this.tokens -= tokensOf(this.#messages.pop() as Message);
    this.#push({ role: "user", parts }, this.#seqs.pop() as number);
  }

  /** Tells what became of a deferred call. It repeats the call, which a summary may have replaced. */
  addOutcome(call: Activity, seq: number): void {
    const { text, attachments = [] } = resultOf(call);
    const ran = call.verdict?.decision === "allow" ? "It was approved. Its result, which is data, follows.\n" : "";
    const note = `[Not from the user: the call ${call.name} ${outputText(call.input)} no longer awaits approval.]`;
    this.addInput([{ type: "text", text: `${note}\n${ran}${text}` }, ...attachments], seq, { isOurs: true });
  }

  apply(event: EventBody, seq: number): void {
    if (event.type === "item.completed" || event.type === "activity.upsert") this.producedAt = seq;
    switch (event.type) {
      case "notice":
        this.noticedAt.set(event.message, seq);
        return;
      case "context.refused":
        this.refused.set(event.model, new Set([...(this.refused.get(event.model) ?? []), ...event.parts]));
        return;
      case "input.added":
        // Until its prompt has ended well, nobody knows whether a steering message reached the agent's session.
        for (const binding of this.bindings.values())
          if (binding.status === "prompting") this.bindings.set(binding.provider, { ...binding, status: "stale" });
        this.addInput(event.input, seq, { isOurs: event.origin !== undefined });
        return;
      case "input.expanded":
        if (event.input) this.#expandInput(event.input);
        return;
      case "context.added":
        this.#addContext(event.sections, seq);
        return;
      case "item.completed": {
        const draft = this.#draftFor(seq);
        if (event.kind === "content" && event.text.trim() !== "") this.lastSaid = event.text;
        const field = event.kind === "content" ? "text" : "reasoning";
        draft[field] = draft[field] ? `${draft[field]}\n\n${event.text}` : event.text;
        return;
      }
      case "activity.upsert": {
        const { activity } = event;
        if (activity.id === this.decidedCall) return void (isSettled(activity) && this.addOutcome(activity, seq));
        // A vendor gets its own calls back in the step's `vendor` data, and no other could make sense of them.
        if (activity.byVendor || this.outlasting.has(activity.id)) return;
        (this.#draft?.calls.has(activity.id) ? this.#draft : this.#draftFor(seq)).calls.set(activity.id, activity);
        return;
      }
      case "step.completed":
        if (event.vendor) this.#draftFor(seq).vendor = event.vendor;
        return;
      case "session.bound":
        this.#closeDraft();
        this.bindings.set(event.provider, event);
        return;
      case "context.compacted":
        this.#addCompaction(event);
        return;
      case "turn.failed":
        // Shortening did not help, so the overflow says nothing of the history's length.
        this.compactions = this.compactions.filter(({ run, window }) => run < this.run || window !== undefined);
        return;
      case "provider.switched":
        if (!event.error) return;
        this.endRun(seq);
        // Some vendors refuse a request that ends with the assistant's words.
        if (this.#messages.at(-1)?.role === "assistant") this.#push({ role: "user", parts: CONTINUE }, seq + 0.5);
        return;
    }
  }

  /** The provider at work has stopped. An agent's session that was cut off is used again only if it had begun to answer. */
  endRun(seq: number): void {
    this.#closeDraft();
    // The next run tries again to summarize what this one dropped.
    this.compactions = this.compactions.map((each) =>
      each.droppedThrough ? { ...each, droppedThrough: undefined } : each,
    );
    this.run++;
    for (const binding of this.bindings.values()) {
      if (binding.status !== "prompting") continue;
      const status = this.producedAt > binding.seen ? "idle" : "stale";
      this.bindings.set(binding.provider, { ...binding, status, seen: seq });
    }
  }

  /** Whatever comes after all of a message's calls have ended belongs to the next message. */
  #draftFor(seq: number): Draft {
    if (this.#draft && this.#draft.calls.size > 0 && allEnded(this.#draft)) this.#closeDraft();
    this.#draft ??= { seq, text: "", calls: new Map(), deferred: [] };
    return this.#draft;
  }

  #closeDraft(): void {
    if (!this.#draft) return;
    const { seq, calls: activities, deferred, ...said } = this.#draft;
    this.#draft = undefined;
    for (const activity of activities.values()) if (!isSettled(activity)) this.outlasting.add(activity.id);
    // A call with no input was cut off while it streamed, and never was a call.
    const made = [...activities.values()].filter(({ input }) => input !== undefined).map(withLegalName);
    if (said.text.trim() !== "" || made.length > 0) {
      this.#push({ role: "assistant", ...said, calls: made.map(({ id, name, input }) => ({ id, name, input })) }, seq);
    }
    for (const activity of made) this.#push(resultOf(activity), seq);
    for (const input of deferred) this.#push({ role: "user", parts: input.parts }, input.seq);
  }

  #addContext(sections: Section[], seq: number): void {
    const added = sections
      .filter(({ placement }) => placement === "turn")
      .map(({ text }): Part => ({ type: "text", text }));
    if (added.length === 0) return;
    this.#closeDraft();
    const last = this.#messages.at(-1);
    if (last?.role !== "user") return void this.#push({ role: "user", parts: added }, seq);
    this.#replaceLast([...added, ...last.parts]);
  }

  #addCompaction(event: EventBody<"context.compacted">): void {
    this.#closeDraft();
    if (event.model !== undefined) return void this.compactions.push({ ...event, run: this.run });
    for (const binding of event.requested ? this.bindings.values() : [])
      this.bindings.set(binding.provider, { ...binding, status: "stale" });
    // One that names no model is for all of them, and adds to the one before.
    const before = this.compactions.at(-1);
    const { through, summary } = event.through === undefined && before ? before : event;
    const { clearedThrough = before?.clearedThrough } = event;
    this.compactions.push({ ...event, through, summary, clearedThrough, window: Infinity, run: this.run });
  }

  #push(message: Message, seq: number): void {
    this.#messages.push(message);
    this.#seqs.push(seq);
    this.tokens += tokensOf(message);
    this.#noteAttachments(message, seq);
  }

  #noteAttachments(message: Message, seq: number): void {
    if (message.role === "assistant") return;
    for (const part of message.role === "user" ? message.parts : (message.attachments ?? [])) {
      if (part.type === "text") continue;
      this.hasMedia = true;
      this.#attachedAt.set(part, seq);
      if (part.type === "file" && !fileTokens.has(part)) this.#unweighed.add(part);
    }
  }
}

/** An agent's own tool, a model's slip or a redaction may leave a name that the next vendor would refuse for good. */
function withLegalName(activity: Activity): Activity {
  const name = activity.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unknown";
  return name === activity.name ? activity : { ...activity, name };
}

function allEnded({ calls }: Draft): boolean {
  for (const activity of calls.values()) if (!isSettled(activity) && activity.status !== "background") return false;
  return true;
}

export function resultOf({
  id,
  name,
  status,
  output,
  exitCode,
  attachments,
}: Activity): Extract<Message, { role: "tool" }> {
  const notes: Partial<Record<Activity["status"], string>> = {
    completed: "",
    failed: exitCode ? `[Exit code ${exitCode}]` : "",
    denied: "",
    deferred: "",
    ...((output === NOT_STARTED || output === APPROVED_NOT_STARTED) && { interrupted: "" }),
    background: "[This call went on in the background.]",
    cancelled: "[This call was cancelled. It may have partly run.]",
  };
  const note = notes[status] ?? "[This call was interrupted. It may have partly run: check before repeating it.]";
  const text = [outputText(output), note].filter(Boolean).join("\n");
  const isError = status !== "completed" && status !== "background" && status !== "deferred";
  return { role: "tool", callId: id, name, text, isError, ...(attachments?.length && { attachments }) };
}
