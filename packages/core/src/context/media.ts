import type { MediaPart, Part } from "@turnwise/transcript";
import type { Message, Provider } from "@turnwise/transcript/provider";
import { loadBlobs } from "../log/blobs.ts";
import type { Run } from "../turn/run.ts";

/** Per run and provider, so that a message keeps one identity from step to step and a warning is given once. */
const prepared = new WeakMap<Run, { provider: Provider; messages: WeakMap<Message, Message>; warned: boolean }>();

/** The messages with their attachments loaded, text files as text, and a note in place of what the provider cannot take. */
export async function messagesFor(
  run: Run,
  provider: Provider,
  messages: readonly Message[],
  hasMedia = run.history.read().hasMedia,
): Promise<readonly Message[]> {
  if (!hasMedia) return messages;
  let cache = prepared.get(run);
  if (cache?.provider !== provider) cache = { provider, messages: new WeakMap(), warned: false };
  prepared.set(run, cache);
  const { runtime, info } = run.turn;

  const warn = (message: string): void => {
    if (!cache.warned) run.scope.write({ type: "notice", code: "media-unsupported", level: "warning", message });
    cache.warned = true;
  };
  const adapt = async (parts: readonly Part[]): Promise<Part[]> =>
    (await loadBlobs(runtime.store, info.conversationId, parts)).map((part) => adaptPart(part, provider, warn));

  const result: Message[] = [];
  for (const message of messages) {
    const ready = cache.messages.get(message) ?? (await adaptMessage(message, adapt));
    cache.messages.set(message, ready);
    result.push(ready);
  }
  return result;
}

/** The same for messages that are in no conversation, and so hold their own bytes. */
export function adaptMessages(provider: Provider, messages: readonly Message[]): Promise<Message[]> {
  const adapt = async (parts: readonly Part[]): Promise<Part[]> => parts.map((part) => adaptPart(part, provider));
  return Promise.all(messages.map((message) => adaptMessage(message, adapt)));
}

function adaptPart(part: Part, provider: Provider, warn?: (message: string) => void): Part {
  if (part.type === "text") return part;
  if (part.quoted) return { type: "text", text: `[Attached file ${JSON.stringify(part.name ?? "")}]` };
  if (isText(part)) return { type: "text", text: `Attached file ${JSON.stringify(part.name ?? "")}:\n${decode(part)}` };
  if (provider.capabilities[`${part.type}s`]) return part;
  warn?.(`${provider.id} cannot take ${part.type}s, so ${part.name ?? `one (${part.mediaType})`} was left out.`);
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
