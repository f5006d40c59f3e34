import type { EventBody, Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { longId, shortId } from "../ids.ts";
import { Scope } from "./scope.ts";

/** Writes the turns that would have given some messages. Each user message starts one. */
export class MessageWriter {
  readonly #write: (turnId: string, body: EventBody) => number;
  readonly #started: EventBody<"turn.started">;
  readonly #callIds = new Map<string, string>();
  /** Absent until the first message. */
  scope: Scope | undefined;

  constructor(write: (turnId: string, body: EventBody) => number, started: EventBody<"turn.started">) {
    this.#write = write;
    this.#started = started;
  }

  add(message: Message): void {
    if (message.role === "user") this.#startTurn(message.parts);
    else if (message.role === "assistant") {
      const scope = this.scope ?? this.#startTurn([]);
      scope.close("interrupted");
      scope.completeItem("reasoning", { kind: "reasoning", text: message.reasoning ?? "" });
      scope.completeItem("content", { kind: "content", text: message.text });
      for (const { id, name, input } of message.calls) {
        const ours = shortId();
        this.#callIds.set(id, ours);
        scope.upsert(ours, { name, input: input ?? {}, status: "running" });
      }
      scope.step++;
    } else {
      const id = this.#callIds.get(message.callId) ?? "";
      const status = message.isError ? "failed" : "completed";
      if (this.scope?.activity(id))
        this.scope.upsert(id, { status, output: message.text, attachments: message.attachments });
    }
  }

  endTurn(): void {
    this.scope?.close("interrupted");
    this.scope?.write({ type: "turn.completed", reason: "done", usage: {} });
  }

  #startTurn(input: Part[]): Scope {
    this.endTurn();
    const turnId = longId();
    this.scope = new Scope((body) => this.#write(turnId, body));
    this.scope.write({ type: "turn.queued", input, options: {} });
    this.scope.write(this.#started);
    return this.scope;
  }
}
