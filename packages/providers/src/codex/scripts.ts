/** Most of Codex's models call their tools from a script, for which Codex reports no item. Its raw events show one. */
import type { AgentEvent } from "@turnwise/transcript/provider";
import type { Item } from "./protocol.ts";

/** The calls that a script makes are activities. The script is one too if it fails, or if it would leave no trace. */
export class Scripts {
  readonly #running = new Map<string, { script: string; hasCalled: boolean }>();
  /** What was noted in this model call, for the scripts that are heard of only when it is over. */
  #noted = { call: false, denial: false };

  /** Something that a script may have called has begun. */
  noteCall(): void {
    this.#noted.call = true;
    for (const script of this.#running.values()) script.hasCalled = true;
  }

  /** A denied call throws in its script, and that is no news. */
  noteDenial(): void {
    this.#noted.denial = true;
    this.#running.clear();
  }

  /** Takes the items of a model call that is over. */
  translateLate(items: readonly Item[]): AgentEvent[] {
    const events = items.flatMap((item) => {
      if (this.#noted.call) this.noteCall();
      if (this.#noted.denial) this.noteDenial();
      return this.translate(item);
    });
    this.#noted = { call: false, denial: false };
    return events;
  }

  translate({ type, name, call_id: id = "", input = "", output = "" }: Item): AgentEvent[] {
    if (type === "custom_tool_call" && name === "exec") this.#running.set(id, { script: input, hasCalled: false });
    const running = type === "custom_tool_call_output" && this.#running.get(id);
    if (!running) return [];
    this.#running.delete(id);
    const text = typeof output === "string" ? output : output.map((part) => part.text ?? "").join("");
    const hasFailed = text.startsWith("Script failed");
    if (!hasFailed && (running.hasCalled || !text.startsWith("Script completed"))) return [];
    const activity = {
      id,
      kind: "tool",
      name: "exec",
      input: { script: running.script },
      status: hasFailed ? "failed" : "completed",
      output: text.replace(/^.*?\nOutput:\n/s, ""),
    } as const;
    return [{ type: "activity.upsert", activity }];
  }
}
