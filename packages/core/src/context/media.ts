import type { MediaPart, Notice, Part } from "@turnwise/transcript";
import type { Message, Provider } from "@turnwise/transcript/provider";

/** Loads attachments for one provider, with text files as text and a note in place of what it cannot take. */
export class MediaAdapter {
  readonly #provider: Provider;
  readonly #load: (parts: readonly Part[]) => Promise<readonly Part[]>;
  #warn: ((notice: Notice) => void) | undefined;
  /** So that a message keeps one identity from step to step. */
  readonly #adapted = new WeakMap<Message, Message>();

  /** Without `load`, parts must hold their own bytes. `warn` is called once at most. */
  constructor(
    provider: Provider,
    load = async (parts: readonly Part[]): Promise<readonly Part[]> => parts,
    warn?: (notice: Notice) => void,
  ) {
    this.#provider = provider;
    this.#load = load;
    this.#warn = warn;
  }

  async adapt(messages: readonly Message[]): Promise<Message[]> {
    const warn = (message: string): void => {
      this.#warn?.({ code: "media-unsupported", level: "warning", message });
      this.#warn = undefined;
    };
    const adaptParts = async (parts: readonly Part[]): Promise<Part[]> =>
      (await this.#load(parts)).map((part) => adaptPart(part, this.#provider, warn));
    const result: Message[] = [];
    for (const message of messages) {
      const ready = this.#adapted.get(message) ?? (await adaptMessage(message, adaptParts));
      this.#adapted.set(message, ready);
      result.push(ready);
    }
    return result;
  }
}

function adaptPart(part: Part, provider: Provider, warn: (message: string) => void): Part {
  if (part.type === "text") return part;
  if (part.quoted) return { type: "text", text: `[Attached file ${JSON.stringify(part.name ?? "")}]` };
  if (isText(part)) return { type: "text", text: `Attached file ${JSON.stringify(part.name ?? "")}:\n${decode(part)}` };
  if (provider.capabilities[`${part.type}s`]) return part;
  warn(`${provider.id} cannot take ${part.type}s, so ${part.name ?? `one (${part.mediaType})`} was left out.`);
  return { type: "text", text: `[An attachment (${part.name ?? part.mediaType}) that you cannot see was left out.]` };
}

async function adaptMessage(message: Message, adapt: (parts: readonly Part[]) => Promise<Part[]>): Promise<Message> {
  if (message.role === "user" && message.parts.some(({ type }) => type !== "text"))
    return { role: "user", parts: await adapt(message.parts) };
  if (message.role !== "tool" || !message.attachments) return message;
  const { attachments: original, ...result } = message;
  const parts = await adapt(original);
  const attachments = parts.filter((part) => part.type !== "text");
  const text = [message.text, ...parts.flatMap((part) => (part.type === "text" ? part.text : []))]
    .filter(Boolean)
    .join("\n");
  return { ...result, text, ...(attachments.length > 0 && { attachments }) };
}

export function isText({ type, mediaType }: MediaPart): boolean {
  return type === "file" && /^text\/|^application\/(json|xml|yaml|toml)\b/i.test(mediaType);
}

function decode({ data = "" }: MediaPart): string {
  return new TextDecoder().decode(Buffer.from(data, "base64"));
}
