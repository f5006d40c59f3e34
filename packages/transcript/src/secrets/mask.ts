import { withoutSecrets } from "./text.ts";

/** Takes known secrets out of JSON values, and out of text that arrives in pieces. */
export class SecretMask {
  readonly #secrets: readonly string[];
  /** For each stream, the end of its text so far, if a secret could start that way. */
  readonly #held = new Map<string, string>();

  constructor(secrets: readonly string[]) {
    this.#secrets = [...new Set(secrets)].filter(Boolean);
  }

  /** A copy with no secret in any string. */
  value<Value>(value: Value): Value {
    if (typeof value === "string") return withoutSecrets(value, this.#secrets) as Value;
    if (Array.isArray(value)) return value.map((inner) => this.value(inner)) as Value;
    if (typeof value !== "object" || value === null) return value;
    if ("toJSON" in value && typeof value.toJSON === "function") return this.value(value.toJSON());
    const entries = Object.entries(value).map(([key, inner]) => [this.value(key), this.value(inner)]);
    return Object.fromEntries(entries) as Value;
  }

  /** What may be shown of a stream's next piece. A secret may be split between pieces, so the rest waits for more. */
  piece(stream: string, text: string): string {
    const masked = this.value(this.end(stream) + text);
    const shown = Math.min(masked.length, ...this.#secrets.map((secret) => startOfPartial(masked, secret)));
    if (shown < masked.length) this.#held.set(stream, masked.slice(shown));
    return masked.slice(0, shown);
  }

  /** What was held back of a stream that has ended. */
  end(stream: string): string {
    const rest = this.#held.get(stream) ?? "";
    this.#held.delete(stream);
    return rest;
  }
}

/** Where the text's end starts to spell the secret, or the text's length if it does not. */
function startOfPartial(text: string, secret: string): number {
  const first = secret.charAt(0);
  let start = text.indexOf(first, text.length - secret.length);
  while (start >= 0 && !secret.startsWith(text.slice(start))) start = text.indexOf(first, start + 1);
  return start < 0 ? text.length : start;
}
