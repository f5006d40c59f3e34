import { createHash } from "node:crypto";
import { messageOf, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import { Webhook } from "standardwebhooks";
import { invalidConfig } from "../errors.ts";

export const POST_TIMEOUT_MS = 15_000;
const DOWN = [429, 502, 503, 504];

/** Why a post failed. Unless the receiver `isDown`, it may take other events. */
interface Failure {
  error: TurnwiseError;
  isDown: boolean;
}

/** One URL that takes signed posts. A URL may hold a token, so messages name only its origin. */
export class Receiver {
  /** Stands for the URL in the store. */
  readonly id: string;
  /** The secret without its prefix. */
  readonly key: string;
  readonly #url: URL;
  readonly #signer: Webhook;

  constructor(url: string, secret: string) {
    const parsed = URL.parse(url);
    if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password)
      throw invalidConfig(
        "The webhook's `url` is not an http or https URL, or has a user name in it.",
        'Pass one such as "https://example.com/hooks".',
      );
    this.#url = parsed;
    this.id = digest(parsed.href);
    try {
      this.key = secret.trim().replace(/^whsec_/, "");
      this.#signer = new Webhook(this.key);
    } catch {
      throw invalidConfig(
        "The webhook's `secret` is missing or is not base64.",
        "Make one with: echo whsec_$(openssl rand -base64 32)",
      );
    }
  }

  /** Resolves to nothing if the receiver took the event. */
  async post(event: TurnwiseEvent, signal: AbortSignal): Promise<Failure | undefined> {
    const [id, now, body] = [messageId(event), new Date(), JSON.stringify(event)];
    try {
      const response = await fetch(this.#url, {
        method: "POST",
        body,
        headers: {
          "content-type": "application/json",
          "webhook-id": id,
          "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
          "webhook-signature": this.#signer.sign(id, now, body),
        },
        redirect: "manual",
        signal: AbortSignal.any([signal, AbortSignal.timeout(POST_TIMEOUT_MS)]),
      });
      await response.body?.cancel();
      const { ok, status } = response;
      return ok ? undefined : { error: this.#error(`answered ${status}`), isDown: DOWN.includes(status) };
    } catch (error) {
      return { error: this.#error(`did not answer (${messageOf((error as Error).cause ?? error)})`), isDown: true };
    }
  }

  #error(what: string): TurnwiseError {
    return new TurnwiseError({
      code: "webhook-failed",
      problem: `The webhook receiver at ${this.#url.origin} ${what}.`,
      remedy:
        "The event will be sent again. Check that the receiver runs, has the same secret, and answers with a 2xx.",
    });
  }
}

/** The same for each try, so that a receiver can drop a repeat. */
export function messageId({ conversationId, seq, at }: TurnwiseEvent): string {
  return `msg_${digest(JSON.stringify([conversationId, seq, at]))}`;
}

function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 24);
}
