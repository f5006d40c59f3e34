import type { JsonObject } from "@turnwise/transcript";
import { badResponse, parseReply, Refusal, streamCut } from "./errors.ts";
import { isObject, objectOf, parseJson } from "./json.ts";

/** The most that one event, or a reply that is not streamed, may hold. */
export const maxFrameChars = 64 * 1024 * 1024;

/** Gives a stream's meaning, and does no I/O. */
export interface Translator {
  /** Returns `true` for the last frame that matters. */
  frame(frame: JsonObject): boolean | undefined;
}

/**
 * Splits a reply into JSON frames, whether it is server-sent events, JSON lines or one JSON document.
 * It goes by the text, since servers mislabel all three.
 */
export class FrameReader {
  /** Set once nothing more is to come, though the server may keep the connection open. */
  done = false;
  readonly #translator: Translator;
  #format: "unknown" | "events" | "lines" | "document" = "unknown";
  /** The start of a line whose end has not come. */
  #rest = "";
  /** An event or document that is spread over several lines. */
  #data = "";
  #isError = false;
  #afterReturn = false;
  #sawFrame = false;

  constructor(translator: Translator) {
    this.#translator = translator;
  }

  push(chunk: string): void {
    let text = this.#afterReturn && chunk.startsWith("\n") ? chunk.slice(1) : chunk;
    if (chunk !== "") this.#afterReturn = chunk.endsWith("\r");
    if (text.includes("\r")) text = text.replace(/\r\n?/g, "\n");
    if (this.#format === "unknown") text = this.#detect(text);

    let start = 0;
    for (let end = text.indexOf("\n"); end !== -1 && !this.done; end = text.indexOf("\n", start)) {
      if (this.#rest === "") this.#line(text, start, end);
      else this.#finishLine(text.slice(start, end));
      start = end + 1;
    }
    if (start < text.length) this.#rest += text.slice(start);
    if (this.#rest.length + this.#data.length > maxFrameChars) throw badResponse("The reply has an event over 64 MiB.");
  }

  end(): void {
    if (this.done) return;
    this.#finishLine("");
    if (this.#data !== "" && !this.#isError && parseJson(this.#data) === undefined) throw streamCut();
    if (this.#format === "document") for (const frame of [parseReply(this.#data)].flat()) this.#frame(frame);
    else this.#endEvent();
    if (this.#format === "unknown") throw streamCut("The reply was empty.");
  }

  #detect(chunk: string): string {
    // A byte order mark counts as white space.
    const text = chunk.trimStart();
    if (text.startsWith("<")) throw badResponse("The reply is an HTML page, not a model's answer.");
    if (text !== "") this.#format = text.startsWith("{") ? "lines" : text.startsWith("[") ? "document" : "events";
    return text;
  }

  #finishLine(tail: string): void {
    const line = this.#rest + tail;
    this.#rest = "";
    if (line !== "") this.#line(line, 0, line.length);
  }

  /** Takes offsets, so that the usual line costs one slice and one `JSON.parse`. */
  #line(text: string, start: number, end: number): void {
    if (this.#format !== "events") this.#jsonLine(text.slice(start, end));
    else if (start === end) this.#endEvent();
    else if (text.startsWith("data:", start)) this.#dataLine(text.slice(start + 5, end));
    else if (text.startsWith("event:", start)) this.#isError = text.slice(start + 6, end).trim() === "error";
    // Older llama.cpp servers report failure in a field of their own.
    else if (text.startsWith("error:", start)) throw refusalIn(text.slice(start + 6, end));
    // Google follows its events with an error as bare JSON.
    else if (text.startsWith("{", start)) this.#jsonLine(text.slice(start, end));
  }

  #jsonLine(line: string): void {
    if (line === "") return;
    const frame = this.#format === "document" ? undefined : parseJson(line);
    if (frame !== undefined) {
      this.#frame(frame);
    } else {
      if (this.#format === "lines" && this.#sawFrame) throw streamCut("The reply has a line that is cut off.");
      this.#format = "document";
      this.#data += line;
    }
  }

  /** A whole frame is passed on at once, since some servers leave out the blank line that should follow. */
  #dataLine(data: string): void {
    const frame = this.#data === "" && data.endsWith("}") ? parseJson(data) : undefined;
    if (frame !== undefined) this.#frame(frame);
    else if (this.#data === "" && data.trim() === "[DONE]") this.done = true;
    else if (data.trim() !== "") this.#data += `${data}\n`;
  }

  #endEvent(): void {
    const data = this.#data;
    if (data !== "") {
      this.#data = "";
      if (this.#isError) throw refusalIn(data);
      const frame = parseJson(data);
      // A bare word such as "ping" keeps a connection alive. Broken JSON would be a hole in the answer.
      if (frame === undefined && data.includes("{")) throw badResponse("The reply has an event that is not JSON.");
      this.#frame(frame);
    }
    this.#isError = false;
  }

  #frame(frame: unknown): void {
    if (!isObject(frame)) return;
    this.#sawFrame = true;
    if (this.#isError || frame.object === "error" || isFilled(frame.error)) throw new Refusal(frame);
    if (this.#translator.frame(frame)) this.done = true;
  }
}

function isFilled(error: unknown): boolean {
  return Boolean(error) && (typeof error === "string" || Object.values(objectOf(error)).some(Boolean));
}

function refusalIn(data: string): Refusal {
  return new Refusal(parseJson(data) ?? data);
}
