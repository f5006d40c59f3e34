import type { JsonObject } from "@turnwise/transcript";
import { badResponse, parseReply } from "./errors.ts";
import type { Sink } from "./exchange.ts";
import { FrameReader, maxFrameChars, type Translator } from "./frames.ts";

export interface Call {
  context?: JsonObject;
  signal?: AbortSignal;
  headers?: Record<string, string | undefined>;
  /** Takes the reply as a stream. Without it, the reply is one JSON document. */
  translator?: Translator;
  /** Shortens both timeouts, for a question that any live server answers at once. */
  timeoutMs?: number;
}

/** A vendor's JSON API, reached by us or through the vendor's own client. */
export interface Service {
  /** `path` starts at the API's root, without a slash. With no `body` it is a GET. */
  request(path: string, body: object | undefined, call: Call): Promise<unknown>;
  secrets(): string[];
  close(): Promise<void>;
}

export function sinkFor({ translator }: Call): Sink {
  return translator ? new FrameReader(translator) : new DocumentReader();
}

class DocumentReader implements Sink {
  #text = "";

  push(text: string): void {
    this.#text += text;
    if (this.#text.length > maxFrameChars) throw badResponse("The reply is over 64 MiB.");
  }

  end(): unknown {
    return parseReply(this.#text.trimStart());
  }
}
