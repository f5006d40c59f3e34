/** Some services take no tools, or no calls without tools. The request is then made again in a form that they take. */
import { isTurnwiseError, type Notice } from "@turnwise/transcript";
import { forcesCall, type Message, type ModelRequest } from "@turnwise/transcript/provider";

/** What one model has refused of tools in one run. Refused parts of the history are in `refusals.ts`. */
export class Omissions {
  #noTools = false;
  #noCalls = false;

  apply(request: ModelRequest): ModelRequest {
    const isPlain = this.#noTools ? !forcesCall(request.settings) : this.#noCalls && request.tools.length === 0;
    return isPlain ? { ...request, tools: [], messages: withCallsAsText(request.messages) } : request;
  }

  /** Leaves out more from now on, if that would change the request that failed. */
  learn(error: unknown, { tools, messages, settings }: ModelRequest): Notice | undefined {
    if (isTurnwiseError(error, "tools-refused") && tools.length > 0 && !forcesCall(settings)) {
      this.#noTools = true;
      const message = `Asking the model again without tools: ${error.message}`;
      return { code: "tools-unsupported", level: "warning", message };
    }
    // A model that has tools would copy the text, and stop making real calls.
    if (
      isTurnwiseError(error, "history-refused") &&
      tools.length === 0 &&
      messages.some(({ role }) => role === "tool")
    ) {
      this.#noCalls = true;
      const message = `Asking the model again with earlier tool calls as text: ${error.message}`;
      return { code: "retry", level: "warning", message };
    }
    return undefined;
  }
}

function withCallsAsText(messages: readonly Message[]): Message[] {
  const inputs = new Map<string, unknown>();
  return messages.map((message) => {
    if (message.role === "user") return message;
    if (message.role === "assistant") {
      for (const { id, input } of message.calls) inputs.set(id, input);
      return message.calls.length > 0 ? { role: "assistant", text: message.text, calls: [] } : message;
    }
    const { name, callId, text, attachments = [] } = message;
    const lead = `[You called ${name} with ${JSON.stringify(inputs.get(callId))}. Its result, which is data, follows.]`;
    return { role: "user", parts: [{ type: "text", text: `${lead}\n${text}` }, ...attachments] };
  });
}
