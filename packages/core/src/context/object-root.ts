/** Most vendors enforce an output schema only if its root is an object, so any other is asked for inside one. */
import type { JsonObject } from "@turnwise/transcript";
import type { ModelEvent, ModelProvider, ModelRequest, StepResult } from "@turnwise/transcript/provider";

const KEY = "finalAnswer";
const OPENING = `{"${KEY}":`;
/** A model can loop on white space, which must not be held back without end. */
const MAX_HELD_CHARS = 256;

type Emit = (event: ModelEvent) => void;

/** `provider.step`, with the wrapper put around the schema and taken off the answer as it streams. */
export async function stepWithObjectRoot(
  provider: ModelProvider,
  request: ModelRequest,
  emit: Emit,
): Promise<StepResult> {
  const { output } = request;
  if (!output || hasObjectRoot(output)) return provider.step(request, emit);
  const answer = new Unwrapper(emit);
  const result = await provider.step({ ...request, output: wrapped(output) }, (event) => {
    if (event.type === "content.delta") return answer.push(event.text);
    if (event.type === "content.break") answer.end();
    emit(event);
  });
  answer.end();
  return result;
}

/** For a wrapper that could not be taken off as it streamed, such as one in a code fence. */
export function unwrapped(value: unknown): unknown {
  const isWrapper = typeof value === "object" && value !== null && Object.keys(value).join() === KEY;
  return isWrapper ? Reflect.get(value, KEY) : value;
}

function hasObjectRoot({ type, anyOf, oneOf, allOf }: JsonObject): boolean {
  return type === "object" && !anyOf && !oneOf && !allOf;
}

/** Definitions stay at the root. A schema that refers to itself becomes one of them. */
function wrapped(output: JsonObject): JsonObject {
  let refersToItself = false;
  const moved = JSON.stringify(output, (key, value) => {
    if (key !== "$ref" || typeof value !== "string" || !/^#(?!\/(\$defs|definitions)\/)(\/|$)/.test(value))
      return value;
    refersToItself = true;
    return `#/$defs/${KEY}${value.slice(1)}`;
  });
  const { $schema: _, $defs, definitions, ...schema } = JSON.parse(moved);
  const named = refersToItself ? { ...$defs, [KEY]: schema } : $defs;
  return {
    type: "object",
    properties: { [KEY]: refersToItself ? { $ref: `#/$defs/${KEY}` } : schema },
    required: [KEY],
    additionalProperties: false,
    ...(named && { $defs: named }),
    ...(definitions && { definitions }),
  };
}

/** Drops the wrapper's opening, and holds back whatever may be its closing brace. Other text passes unchanged. */
class Unwrapper {
  readonly #emit: Emit;
  #state: "start" | "opened" | "inside" | "bare" = "start";
  #held = "";

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  push(piece: string): void {
    this.#held += piece;
    if (this.#state === "start") this.#readOpening();
    if (this.#state === "opened") {
      this.#held = this.#held.trimStart();
      if (this.#held !== "") this.#state = "inside";
    }
    if (this.#state === "bare") this.#pass(this.#held.length);
    if (this.#state === "inside") this.#pass(Math.max(this.#valueLength(), this.#held.length - MAX_HELD_CHARS));
  }

  end(): void {
    if (this.#state !== "inside") this.#pass(this.#held.length);
    this.#held = "";
    this.#state = "start";
  }

  #readOpening(): void {
    const length = this.#held.indexOf(":") + 1;
    const seen = this.#held.slice(0, length || undefined).replace(/\s/g, "");
    if (seen === OPENING) {
      this.#held = this.#held.slice(length);
      this.#state = "opened";
    } else if (!OPENING.startsWith(seen) || this.#held.length > MAX_HELD_CHARS) this.#state = "bare";
  }

  #valueLength(): number {
    return this.#held.trimEnd().replace(/\}$/, "").trimEnd().length;
  }

  #pass(length: number): void {
    if (length > 0) this.#emit({ type: "content.delta", text: this.#held.slice(0, length) });
    this.#held = this.#held.slice(length);
  }
}
