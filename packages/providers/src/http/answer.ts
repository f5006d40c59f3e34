import type { ToolSchema } from "@turnwise/transcript/plugin";
import { GrowingText, type ModelEvent, type ModelRequest, type StepResult } from "@turnwise/transcript/provider";
import { TextCalls } from "./text-calls.ts";
import { ThinkTags, unopenedThought } from "./think-tags.ts";

export type Emit = (event: ModelEvent) => void;

/** The tools whose calls may be recovered from this step's text. */
export function recoverable({ tools, settings }: ModelRequest, isOn: boolean): readonly ToolSchema[] {
  return isOn && settings.toolChoice !== "none" ? tools : [];
}

/** The text of an open model, which may have reasoning before it and calls pasted into it. */
export class AnswerText {
  readonly #emit: Emit;
  readonly #tags: ThinkTags;
  readonly #pasted: TextCalls | undefined;
  #reasoningSource: "field" | "tags" | undefined;
  readonly #written = new GrowingText();

  constructor(emit: Emit, recoverableTools: readonly ToolSchema[]) {
    const write = (text: string): void => {
      this.#written.add(text);
      emit({ type: "content.delta", text });
    };
    const pasted = recoverableTools.length > 0 ? new TextCalls(recoverableTools, write) : undefined;
    this.#emit = emit;
    this.#pasted = pasted;
    this.#tags = new ThinkTags(pasted ? (text) => pasted.push(text) : write, (text) => this.#reason(text, "tags"));
  }

  content(text: string): void {
    if (text !== "") this.#tags.push(text);
  }

  reasoning(text: string): void {
    if (text !== "") this.#reason(text, "field");
  }

  /** Passes on what was held back, and adds recovered calls to a step that ended well with none of its own. */
  end(given: StepResult): StepResult {
    this.#tags.end();
    const calls = this.#pasted?.end(given.reason === "done" && !given.calls?.length);
    const revised = this.#reasoningSource ? undefined : unopenedThought(this.#written.toString());
    const result = revised ? { ...given, revised } : given;
    if (!calls?.length) return result;
    const message = `The model wrote its call to ${calls.map(({ name }) => name).join(", ")} as text, which was taken as a call.`;
    this.#emit({ type: "notice", code: "call-recovered", level: "info", message });
    return { ...result, calls };
  }

  /** Some servers send the same reasoning both ways. The first way wins. */
  #reason(text: string, source: "field" | "tags"): void {
    this.#reasoningSource ??= source;
    if (this.#reasoningSource === source) this.#emit({ type: "reasoning.delta", text });
  }
}
