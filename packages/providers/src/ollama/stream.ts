import type { JsonObject, Usage } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import type { StepResult } from "@turnwise/transcript/provider";
import { AnswerText, type Emit } from "../http/answer.ts";
import { streamCut } from "../http/errors.ts";
import type { Translator } from "../http/frames.ts";
import { defined, listOf, numberOf, objectOf, textOf } from "../http/json.ts";
import { afterUnknownStop } from "../http/stop-reason.ts";

/** Translates one reply of `/api/chat`, where calls come whole. */
export class OllamaStream implements Translator {
  hasBegun = false;
  readonly #emit: Emit;
  readonly #text: AnswerText;
  readonly #calls: { name: string; input: unknown }[] = [];
  #last: JsonObject | undefined;

  constructor(emit: Emit, recoverableTools: readonly ToolSchema[] = []) {
    this.#emit = emit;
    this.#text = new AnswerText(emit, recoverableTools);
  }

  frame(frame: JsonObject): boolean {
    this.hasBegun = true;
    const message = objectOf(frame.message);
    this.#text.reasoning(textOf(message.thinking));
    this.#text.content(textOf(message.content));
    for (const call of listOf(message.tool_calls)) {
      const given = objectOf(objectOf(call).function);
      const name = textOf(given.name);
      const input = given.arguments ?? {};
      const index = this.#calls.push({ name, input }) - 1;
      this.#emit({ type: "call.delta", index, name, text: JSON.stringify(input) });
    }
    if (frame.done === true) this.#last = frame;
    return frame.done === true;
  }

  get usage(): Usage | undefined {
    const last = this.#last;
    return last && defined({ inputTokens: numberOf(last.prompt_eval_count), outputTokens: numberOf(last.eval_count) });
  }

  end(): StepResult {
    if (!this.#last) throw streamCut();
    const { done_reason = "stop" } = this.#last;
    const reason = done_reason === "stop" ? "done" : done_reason === "length" ? "length" : undefined;
    const result = this.#text.end(defined({ reason, calls: this.#calls, usage: this.usage }));
    return reason ? result : afterUnknownStop(textOf(done_reason), result, this.#emit);
  }
}
