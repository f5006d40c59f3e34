import { outputText } from "@turnwise/tools/gate";
import { type Activity, type EventBody, isSettled, type Part, type Section } from "@turnwise/transcript";
import { bytesOf } from "@turnwise/transcript/cache";
import { CONTINUE, type Message } from "@turnwise/transcript/provider";
import { fileTokens, tokensOf, tokensOfAll } from "./tokens.ts";

type Assistant = Extract<Message, { role: "assistant" }>;
export type Binding = EventBody<"session.bound">;
/** A `context.compacted` event, with the number of the run that made it. */
export type Compaction = EventBody<"context.compacted"> & { run: number };

/** The results given to calls that a restart cut off before they had started, and that therefore did not run at all. */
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

/**
 * A log turned into provider-neutral messages. It keeps every message, even those that were compacted. Each call has a
 * result, wherever the log ends.
 */
export class History {
  /** The last session of each agent. */
  readonly bindings = new Map<string, Binding>();
  /** For each model reference, the keys of the parts that its service has refused. Sets are replaced, not edited. */
  refused = new Map<string, ReadonlySet<string>>();
  /** The compactions so far, oldest first. Each is complete in itself, and does not build on the others. */
  compactions: Compaction[] = [];
  /** How many runs have ended. */
  run = 0;
  /** The text of the last content item, without any commentary that came before it in the same message. */
  lastSaid = "";
  /**
   * The id of the deferred call that the running turn carries out. The call itself is in an earlier message, so only
   * its outcome is added.
   */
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
  private readonly measured = { count: 0, bytes: 0 };

  /** Reading closes the assistant message in progress, so read only between steps. */
  read(): { messages: readonly Message[]; seqs: readonly number[]; tokens: number; hasMedia: boolean } {
    this.#closeDraft();
    return { messages: this.#messages, seqs: this.#seqs, tokens: this.tokens, hasMedia: this.hasMedia };
  }

  /** The messages that began after a `seq`. Like `read`, it closes the one in progress. */
  after(seq: number): { message: Message; seq: number }[] {
    const { messages, seqs } = this.read();
    const first = seqs.findLastIndex((each) => each <= seq) + 1;
    return messages.slice(first).map((message, index) => ({ message, seq: seqs[first + index] ?? 0 }));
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

  /** About how much memory the closed messages take. Each is measured once. */
  get bytes(): number {
    for (const message of this.#messages.slice(this.measured.count)) this.measured.bytes += bytesOf(message);
    this.measured.count = this.#messages.length;
    return this.measured.bytes;
  }

  /** Estimates the tokens of each file that has not been measured yet, and updates `tokens`. */
  async weigh(tokensOfFile: (file: Part) => Promise<number>): Promise<void> {
    this.#closeDraft();
    if (this.#unweighed.size === 0) return;
    for (const file of this.#unweighed) {
      fileTokens.set(file, await tokensOfFile(file));
      this.#unweighed.delete(file);
    }
    this.tokens = tokensOfAll(this.#messages);
  }

  /** Whether a notice with this text has been logged since the attachment was added. */
  hasNoticed(message: string, attachment: Part): boolean {
    return (this.noticedAt.get(message) ?? 0) > (this.#attachedAt.get(attachment) ?? Infinity);
  }

  addInput(parts: Part[], seq: number, { isOurs = parts === CONTINUE } = {}): void {
    if (!isOurs) this.#inputs.push({ parts, seq });
    if (this.#draft && !allEnded(this.#draft)) return void this.#draft.deferred.push({ parts, seq });
    this.#closeDraft();
    this.#push({ role: "user", parts }, seq);
  }

  /** Replaces the user's last message with its expanded form. The parts that plugins put before it stay. */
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

  /** Adds the outcome of a deferred call. The message repeats the call, since a summary may have replaced it. */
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
        // Until the prompt succeeds, it is unknown whether the agent's session got this message, so mark it stale.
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
        // Calls of a vendor's own tools are left out. That vendor gets them back in the step's `vendor` data, and other
        // providers could not read them.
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
        // Forget the compactions that this run made after an overflow. They did not help, so length was not the cause.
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

  /** Call this when a provider stops. An agent's session that was cut off is reused only if it had begun to answer. */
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
    // Leave out activities with no input: calls that were cut off while they streamed, and the host's own commands.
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
    // A compaction that names no model applies to every model, and extends the previous compaction.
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

/**
 * Makes the call's name one that every vendor accepts. An agent's own tool, a model's mistake or a redaction can leave
 * an illegal name, which would make every later request fail.
 */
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
