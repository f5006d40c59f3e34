import type { DocumentText } from "@turnwise/tools/convert";
import { type MediaPart, messageOf, type Notice, type Part } from "@turnwise/transcript";
import type { Message, Provider } from "@turnwise/transcript/provider";

/** Reading a document is slow, so its text is kept for as long as its part is. */
const texts = new WeakMap<MediaPart, DocumentText | undefined>();

export const REFUSED_NOTE = "[This was left out, because the service refused it.]";

/** The original of each part that `textOnly` made. */
const refusedFiles = new WeakMap<MediaPart, MediaPart>();

/** Stands in for a file that a service refused. The adapter sends its text, if it has any. */
export function textOnly(part: MediaPart): MediaPart {
  const standIn = { ...part };
  refusedFiles.set(standIn, part);
  return standIn;
}

type Notify = (notice: Notice, about: MediaPart) => void;

/** Loads attachments for one provider: under their true type, as text where that is needed, or else as a note. */
export class MediaAdapter {
  readonly #provider: Provider;
  readonly #load: (parts: readonly Part[]) => Promise<readonly Part[]>;
  readonly #notify: Notify | undefined;
  readonly #signal: AbortSignal | undefined;
  /** So that a message keeps one identity from step to step. */
  readonly #adapted = new WeakMap<Message, Message>();

  /** Without `load`, parts must hold their own bytes. */
  constructor(
    provider: Provider,
    load = async (parts: readonly Part[]): Promise<readonly Part[]> => parts,
    notify?: Notify,
    signal?: AbortSignal,
  ) {
    this.#provider = provider;
    this.#load = load;
    this.#notify = notify;
    this.#signal = signal;
  }

  async adapt(messages: readonly Message[]): Promise<Message[]> {
    const result: Message[] = [];
    for (const message of messages) {
      const ready = this.#adapted.get(message) ?? (await this.#adaptMessage(message));
      this.#adapted.set(message, ready);
      result.push(ready);
    }
    return result;
  }

  async #adaptMessage(message: Message): Promise<Message> {
    const adapt = (parts: readonly Part[]): Promise<Part[]> =>
      Promise.all(parts.map((part) => (part.type === "text" ? part : this.#adaptPart(part))));
    if (message.role === "user" && message.parts.some(({ type }) => type !== "text"))
      return { role: "user", parts: await adapt(message.parts) };
    if (message.role !== "tool" || !message.attachments) return message;
    return withResultParts(message, [{ type: "text", text: message.text }, ...(await adapt(message.attachments))]);
  }

  async #adaptPart(given: MediaPart): Promise<Part> {
    const stored = refusedFiles.get(given) ?? given;
    const isRefused = stored !== given;
    const name = JSON.stringify(stored.name ?? "");
    if (stored.quoted) return { type: "text", text: `[Attached file ${name}]` };
    const { id, capabilities } = this.#provider;
    const [part] = (await this.#load([stored])) as [MediaPart];
    const { read, ...types } = await (await import("@turnwise/tools/convert")).identifyAttachment(part);
    const called = part.name ?? `an attachment (${types.mediaType})`;
    if (!isRefused && capabilities[`${types.type}s`] && (!read || types.mediaType === "application/pdf"))
      return { ...part, ...types };
    if (!read) {
      if (isRefused) return { type: "text", text: REFUSED_NOTE };
      this.#warn(stored, "media-unsupported", `${id} cannot take ${types.type}s, so ${called} was left out.`);
      return {
        type: "text",
        text: `[An attachment (${part.name ?? types.mediaType}) that you cannot see was left out.]`,
      };
    }

    if (!texts.has(stored)) {
      const found = await read({ signal: this.#signal }).catch((error) => ({ text: "", unread: messageOf(error) }));
      this.#signal?.throwIfAborted();
      texts.set(stored, found);
    }
    const { text = "", unread } = texts.get(stored) ?? {};
    if (isRefused && !text) return { type: "text", text: REFUSED_NOTE };
    if (unread)
      this.#warn(stored, "attachment-unreadable", `${id} got ${text ? "only part" : "none"} of ${called}. ${unread}`);
    return { type: "text", text: `Attached file ${name}:\n${unread ? `[${unread}]\n` : ""}${text}` };
  }

  #warn(part: MediaPart, code: string, message: string): void {
    this.#notify?.({ code, level: "warning", message }, part);
  }
}

/** A tool's result with these parts as its text and attachments. */
export function withResultParts(
  { attachments: _, ...result }: Extract<Message, { role: "tool" }>,
  parts: Part[],
): Message {
  const attachments = parts.filter((part) => part.type !== "text");
  const text = parts.flatMap((part) => (part.type === "text" && part.text) || []).join("\n");
  return { ...result, text, ...(attachments.length > 0 && { attachments }) };
}
