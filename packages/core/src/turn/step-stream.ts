import type { Tool } from "@turnwise/tools";
import { MAX_DEPTH, withinDepth } from "@turnwise/tools/gate";
import { type Activity, TurnwiseError } from "@turnwise/transcript";
import type { ModelEvent, StepResult } from "@turnwise/transcript/provider";
import { shortId } from "../ids.ts";
import type { Scope } from "../log/scope.ts";
import { MALFORMED } from "./calls.ts";
import { JoinedDeltas } from "./joined-deltas.ts";
import { VendorCalls } from "./vendor-calls.ts";

/** Turns what a model streams in one step into items and activities. */
export class StepStream {
  /** Whether the step has streamed anything yet. Once it has, the request cannot be retried. */
  started = false;
  readonly vendorCalls: VendorCalls;
  readonly #scope: Scope;
  readonly #tools: readonly Tool[];
  readonly #callIds = new Map<number, string>();
  readonly #joined = new JoinedDeltas((event) => this.#take(event));
  #kind: "content" | "reasoning" | undefined;
  #closed = false;

  constructor(scope: Scope, tools: readonly Tool[]) {
    this.vendorCalls = new VendorCalls(scope);
    this.#scope = scope;
    this.#tools = tools;
  }

  readonly emit = (event: ModelEvent): void => {
    if (!this.#closed) this.#joined.add(event);
  };

  #take(event: ModelEvent): void {
    if (event.type === "usage.discarded") return;
    if (event.type === "notice") return void this.#scope.write(event);
    if (event.type === "content.break") return void this.#scope.completeItem("content");
    if (event.type === "call.delta") {
      this.started = true;
      const id = this.#callIds.get(event.index) ?? this.#openCall(event.index, event.name);
      this.#scope.activityDelta(id, "input", event.text);
      return;
    }
    if (event.type === "activity.upsert" || event.type === "source" || event.type === "file") {
      this.started = true;
      this.vendorCalls.report(event);
      return;
    }
    if (event.text === "") return;
    const kind = event.type === "content.delta" ? "content" : "reasoning";
    // The reasoning item ends when the answer begins. The answer's item stays open if more reasoning comes.
    if (this.#kind === "reasoning" && kind === "content") this.#scope.completeItem("reasoning");
    this.#kind = kind;
    this.started = true;
    this.#scope.delta(kind, kind, event.text);
  }

  revise({ reasoning, text }: NonNullable<StepResult["revised"]>): void {
    this.#scope.completeItem("reasoning", { kind: "reasoning", text: reasoning });
    if (text === "") this.#scope.discardItem("content");
    else this.#scope.completeItem("content", { kind: "content", text });
  }

  close(): void {
    this.#closed = true;
    this.#joined.flush();
  }

  /** Records the step's calls, and cancels any that began to stream and are not among them. */
  settle(calls: NonNullable<StepResult["calls"]>): Activity[] {
    const scope = this.#scope;
    const ids = calls.map((call, index) => {
      const id = this.#callIds.get(index) ?? shortId();
      this.#callIds.delete(index);
      scope.upsert(id, { name: call.name, kind: this.#kindOf(call.name), input: inputOf(call) });
      return id;
    });
    for (const id of this.#callIds.values()) scope.upsert(id, { status: "cancelled" });
    return ids.map((id) => scope.activity(id) as Activity);
  }

  #openCall(index: number, name: string): string {
    const id = shortId();
    this.#callIds.set(index, id);
    this.#scope.completeItem("reasoning");
    this.#scope.upsert(id, { name, kind: this.#kindOf(name) });
    return id;
  }

  #kindOf(name: string): Activity["kind"] | undefined {
    return this.#tools.find((tool) => tool.name === name)?.kind;
  }
}

/** Arguments that are not a JSON object are kept under one key, since every vendor wants an object in history. */
function inputOf({ input, arguments: text = "" }: NonNullable<StepResult["calls"]>[number]): unknown {
  let value = input;
  try {
    value ??= text.trim() === "" ? {} : (JSON.parse(text) ?? {});
  } catch {
    return { [MALFORMED]: text };
  }
  if (!withinDepth(value)) {
    const problem = `The model sent arguments nested more than ${MAX_DEPTH} deep.`;
    throw new TurnwiseError({ code: "bad-response", problem, remedy: "Try again, or use another model." });
  }
  if (value === input) value = structuredClone(value);
  return typeof value === "object" && !Array.isArray(value) ? value : { [MALFORMED]: JSON.stringify(value) };
}
