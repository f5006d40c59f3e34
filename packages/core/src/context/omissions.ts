/** One item that a service refuses would fail every later turn too, so the request is made again without its kind. */
import { type ErrorCode, isTurnwiseError, type Notice, type Part } from "@turnwise/transcript";
import { forcesCall, type Message, type ModelRequest } from "@turnwise/transcript/provider";

interface Omission {
  after: ErrorCode;
  what: string;
  /** The code of the notice. */
  notice: Notice["code"];
  /** Gives back the tools, and each message, that it leaves alone as the same object. */
  apply(request: ModelRequest): Partial<Pick<ModelRequest, "messages" | "tools">>;
}

/** The least loss first. */
const OMISSIONS: readonly Omission[] = [
  {
    after: "history-refused",
    what: "without its earlier reasoning",
    notice: "retry",
    apply: ({ messages }) => ({ messages: messages.map(withoutVendorData) }),
  },
  {
    after: "history-refused",
    what: "with earlier tool calls as text",
    notice: "retry",
    // A model that has tools would copy the text, and stop making real calls.
    apply: ({ messages, tools }) => (tools.length > 0 ? {} : { messages: withCallsAsText(messages) }),
  },
  {
    after: "tools-refused",
    what: "without tools",
    notice: "tools-unsupported",
    apply: ({ messages, tools, settings }) =>
      forcesCall(settings) || tools.length === 0 ? {} : { tools: [], messages: withCallsAsText(messages) },
  },
  {
    after: "media-refused",
    what: "without earlier attachments",
    notice: "media-unsupported",
    apply({ messages }) {
      const newest = messages.findLastIndex(({ role }) => role === "user");
      return { messages: messages.map((message, index) => (index < newest ? withoutMedia(message) : message)) };
    },
  },
  {
    after: "media-refused",
    what: "without attachments",
    notice: "media-unsupported",
    apply: ({ messages }) => ({ messages: messages.map(withoutMedia) }),
  },
];

/** What one model has refused in one run. The log keeps everything. */
export class Omissions {
  readonly #inForce: Omission[] = [];

  apply(request: ModelRequest): ModelRequest {
    let reduced = request;
    for (const omission of this.#inForce) reduced = { ...reduced, ...omission.apply(reduced) };
    return reduced;
  }

  /** Leaves out more from now on, if that would change the request that failed. */
  learn(error: unknown, failed: ModelRequest): Notice | undefined {
    if (!isTurnwiseError(error)) return undefined;
    const next = OMISSIONS.find(
      (omission) => omission.after === error.code && !this.#inForce.includes(omission) && changes(omission, failed),
    );
    if (!next) return undefined;
    this.#inForce.push(next);
    return { code: next.notice, level: "warning", message: `Asking the model again ${next.what}: ${error.message}` };
  }
}

function changes(omission: Omission, request: ModelRequest): boolean {
  const { messages, tools } = { ...request, ...omission.apply(request) };
  return tools !== request.tools || messages.some((message, index) => message !== request.messages[index]);
}

function withoutVendorData(message: Message): Message {
  return message.role === "assistant" && message.vendor ? { ...message, vendor: undefined } : message;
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

function withoutMedia(message: Message): Message {
  const note = "[An attachment that you cannot see was left out.]";
  if (message.role === "tool" && message.attachments?.length) {
    return { ...message, text: `${message.text}\n${note}`, attachments: undefined };
  }
  if (message.role !== "user" || message.parts.every(({ type }) => type === "text")) return message;
  const parts = message.parts.map((part): Part => (part.type === "text" ? part : { type: "text", text: note }));
  return { role: "user", parts };
}
