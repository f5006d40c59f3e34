import { randomUUID } from "node:crypto";
import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import type { Subprocess, WaitOptions } from "../agent/index.ts";
import type { ApiMessage, Frame } from "./protocol.ts";

export const streamJson = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];

/** The two-way stream to one Claude Code process. Everything sent is JSON: one malformed line would end it. */
export class Channel {
  readonly process: Subprocess;

  /** `onFrame` gets every frame but the replies to `control`. */
  constructor(process: Subprocess, onFrame: (frame: Frame) => void) {
    this.process = process;
    process.listen((message) => {
      const frame = message as unknown as Frame;
      if (isDelivered(frame)) process.replies.resolve(frame.command_uuid ?? "", undefined);
      if (frame.type === "control_response" && frame.response) this.#settle(frame.response);
      else onFrame(frame);
    });
  }

  /** Rejects with `bad-request` when Claude Code refuses. */
  control<Response>(request: JsonObject, options?: WaitOptions): Promise<Response> {
    const id = randomUUID();
    return this.process.request(id, { type: "control_request", request_id: id, request }, options);
  }

  respond(requestId: string, response: object | undefined): void {
    const outcome = response ? { subtype: "success", response } : { subtype: "error", error: "Not supported" };
    this.process.send({ type: "control_response", response: { ...outcome, request_id: requestId } });
  }

  /** Sends a user's message for the model to answer, and gives its id. */
  say(message: ApiMessage): string {
    const uuid = randomUUID();
    this.process.send(envelope(uuid, message));
    return uuid;
  }

  /** Adds a message to the history. Wait for each: a burst is reordered, and loses tool results. */
  record(message: ApiMessage, options?: WaitOptions): Promise<void> {
    const uuid = randomUUID();
    return this.process.request(uuid, { ...envelope(uuid, message), shouldQuery: false }, options);
  }

  #settle({ subtype, request_id: id, response, error }: NonNullable<Frame["response"]>): void {
    if (subtype === "success") {
      this.process.replies.resolve(id, response);
      return;
    }
    const problem = `Claude Code refused a request: ${this.process.redact(error ?? "it gave no reason").replace(/\.$/, "")}.`;
    const remedy = "Check the model and settings, and its version with `turnwise doctor`.";
    this.process.replies.reject(id, new TurnwiseError({ code: "bad-request", problem, remedy }));
  }
}

/** Whether Claude Code is done with a message of ours. */
export function isDelivered({ type, state }: Frame): boolean {
  return type === "command_lifecycle" && state !== "queued" && state !== "started";
}

/** Without `client_composed`, `@path` in the text would read that file unasked, and `/clear` would end the session. */
function envelope(uuid: string, message: ApiMessage): JsonObject {
  return { type: message.role, uuid, message, parent_tool_use_id: null, client_composed: true };
}
