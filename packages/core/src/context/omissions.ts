/** Some services refuse a setting, tools, or calls without tools. The request is then made in a form that they take. */
import { isTurnwiseError, type Notice, type Settings } from "@turnwise/transcript";
import { forcesCall, type Message, type ModelRequest } from "@turnwise/transcript/provider";

/** How a refusal names each setting. An output limit goes only if it is too high, since the model's own is then lower. */
const refusedSettings = {
  temperature: /\btemperature\b/i,
  effort: /(\b|_)effort\b|thinking[_ ]?(level|budget)|unsupported value: '(none|minimal|low|medium|x?high|max)'/i,
  maxOutputTokens: /max_(\w+_)?tokens.{0,40}(too large|less than or equal|> \d+, which is the maximum)/i,
  toolChoice: /\btool_choice\b/i,
} satisfies { [Name in keyof Settings]: RegExp };

type Setting = keyof typeof refusedSettings;

/** What one model has refused of settings and tools in one run. Refused parts of the history are in `refusals.ts`. */
export class Omissions {
  #noTools = false;
  #noCalls = false;
  readonly #settings = new Set<Setting>();

  apply(given: ModelRequest): ModelRequest {
    let request = given;
    for (const name of this.#settings)
      if (canGo(name, request.settings)) request = { ...request, settings: { ...request.settings, [name]: undefined } };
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
    if (!isTurnwiseError(error) || (error.code !== "bad-request" && error.code !== "unsupported")) return undefined;
    const names = Object.keys(refusedSettings) as Setting[];
    const name = names.find((each) => canGo(each, settings) && refusedSettings[each].test(error.message));
    if (!name) return undefined;
    this.#settings.add(name);
    const message = `Asking the model again without \`${name}\`: ${error.message}`;
    return { code: "setting-ignored", level: "warning", message };
  }
}

/** `toolChoice: "none"` is a control, so it stays. */
function canGo(name: Setting, settings: Settings): boolean {
  return name === "toolChoice" ? forcesCall(settings) : settings[name] !== undefined;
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
