import type { JsonObject } from "@turnwise/transcript";
import type { Emit } from "../http/answer.ts";
import { badResponse } from "../http/errors.ts";
import { isObject, numberOf, objectOf, parseJson, textOf } from "../http/json.ts";

interface Call {
  place: number;
  id: string;
  index: number | undefined;
  name: string;
  arguments: string;
  /** Whether the arguments end in a brace. Asking them would copy them, for each piece. */
  isClosed?: boolean;
  /** Gemini's thought signature. */
  extra?: unknown;
}

/** Puts the pieces of tool calls together. Servers reuse, omit and change both `id` and `index`, so neither is trusted alone. */
export class ChatCalls {
  readonly #emit: Emit;
  readonly #calls: Call[] = [];

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  push(piece: JsonObject): void {
    const { name: givenName, arguments: given } = objectOf(piece.function);
    const id = textOf(piece.id);
    const index = numberOf(piece.index);
    const name = textOf(givenName);
    const text = isObject(given) ? JSON.stringify(given) : textOf(given);

    let call = this.#owner(id, index, name, text);
    if (!call) {
      if (!id && !name && !text) return;
      call = { place: this.#calls.length, id, index, name: "", arguments: "" };
      this.#calls.push(call);
    }
    call.id ||= id;
    if (piece.extra_content) call.extra = piece.extra_content;
    // Some servers open with "{}" and then send the real arguments; some close by sending them all again.
    if (text.startsWith("{") && call.arguments === "{}") call.arguments = "";
    else if (text.length === call.arguments.length && isRepeat(call, text)) return;
    call.arguments += text;
    const tail = text.trimEnd();
    if (tail !== "") call.isClosed = tail.endsWith("}");

    const isNewlyNamed = call.name === "" && name !== "";
    if (isNewlyNamed) call.name = name;
    if (isNewlyNamed || (call.name !== "" && text !== "")) {
      this.#emit({
        type: "call.delta",
        index: call.place,
        name: call.name,
        text: isNewlyNamed ? call.arguments : text,
      });
    }
  }

  end(): { name: string; arguments: string }[] {
    if (this.#calls.some(({ name }) => name === "")) throw badResponse("The model made a tool call with no name.");
    return this.#calls.map((call) => ({ name: call.name, arguments: call.arguments.trim() || "{}" }));
  }

  /** What must go back with each call, if anything must. */
  extras(): unknown[] | undefined {
    return this.#calls.some(({ extra }) => extra) ? this.#calls.map(({ extra }) => extra ?? null) : undefined;
  }

  /** The call that a piece continues, or nothing if it starts one. */
  #owner(id: string, index: number | undefined, name: string, text: string): Call | undefined {
    const last = this.#calls.at(-1);
    if (id === "" && name === "" && last?.index === index) return last;
    const inPlace = index === undefined ? this.#calls : this.#calls.filter((call) => call.index === index);
    const call = (id !== "" && inPlace.findLast((known) => known.id === id)) || inPlace.at(-1);
    // A bare piece under an index of its own belongs to a call that is still open.
    if (!call) return name === "" && (id === "" || id === last?.id) && last && !isWhole(last) ? last : undefined;
    if (name === "") return id !== "" && id !== call.id && text.startsWith("{") && isWhole(call) ? undefined : call;
    if (call.name === "") return call;
    if (name !== call.name) return undefined;
    // Some servers give each piece the name again and an id of its own, so a fresh id must also look like a start.
    if (id !== "" && call.id !== "" && id !== call.id)
      return /^\s*(\{|$)/.test(text) || isWhole(call) ? undefined : call;
    const startsAgain = text.startsWith("{") && call.arguments !== "{}" && isWhole(call);
    return startsAgain && (id === "" || text !== call.arguments) ? undefined : call;
  }
}

function isWhole(call: Call): boolean {
  return call.isClosed === true && parseJson(call.arguments) !== undefined;
}

function isRepeat(call: Call, text: string): boolean {
  return text === call.arguments && isWhole(call);
}
