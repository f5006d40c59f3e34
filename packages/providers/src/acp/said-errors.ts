import type { JsonObject } from "@turnwise/transcript";
import { objectOf, textOf } from "../http/json.ts";

/** Some agents report a failure as a last message, `Error: …`. A model may say that too, so it waits for what follows. */
export class SaidErrors {
  /** Whether the agent has said, apart from that message, that its last model call failed. */
  isConfirmed = false;
  #held: JsonObject | undefined;

  /** The updates that can be shown now. */
  pass(update: JsonObject): JsonObject[] {
    const isMessage = update.sessionUpdate === "agent_message_chunk";
    if (!isMessage && !update.toolCallId) return [update];
    const earlier = this.release();
    if (isMessage && textOf(objectOf(update.content).text).startsWith("Error: ")) {
      this.#held = update;
      return earlier;
    }
    this.isConfirmed = false;
    return [...earlier, update];
  }

  /** The last message, if it may be a failure. */
  get message(): string | undefined {
    return this.#held && textOf(objectOf(this.#held.content).text).replace(/^Error: /, "");
  }

  release(): JsonObject[] {
    const held = this.#held;
    this.#held = undefined;
    return held ? [held] : [];
  }
}
