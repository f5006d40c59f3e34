const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/**
 * Nine letters or digits: the one form of call id that every vendor accepts. Ids are names, not secrets, and this
 * one need only be unique within a conversation.
 */
export function shortId(): string {
  let id = "";
  while (id.length < 9) id += ALPHABET[Math.floor(Math.random() * ALPHABET.length)];
  return id;
}

/** Unique across conversations. */
export function longId(): string {
  return shortId() + shortId();
}

export function digest(content: string | Uint8Array): string {
  // Loaded here, since most turns never hash anything and it is slow to import.
  return process.getBuiltinModule("node:crypto").hash("sha256", content, "base64url").slice(0, 24);
}

/** A request's id names its conversation, so that any process can find it by id alone. */
export function newRequestId(conversationId: string): string {
  return `${shortId()}.${Buffer.from(conversationId).toString("base64url")}`;
}

export function conversationOfRequest(requestId: string): string {
  return Buffer.from(requestId.slice(requestId.indexOf(".") + 1), "base64url").toString();
}
