import { TurnwiseError } from "@turnwise/transcript";
import type { Frame } from "@turnwise/transcript/gateway";
import { createParser } from "eventsource-parser";
import { type Requester, unreachable } from "./http.ts";

/** Three of the gateway's heartbeats. A connection that died in a laptop's sleep gives no other sign. */
const silenceMs = 45_000;

/** Reads one connection to its end, handing over together the frames that arrived together. */
export async function readFrames(
  request: Requester,
  { conversations, signal }: { conversations: { id: string; cursor?: string }[]; signal: AbortSignal },
  receive: (frames: Frame[]) => void,
): Promise<void> {
  const silence = new AbortController();
  const expire = (): void => silence.abort(unreachable("The gateway fell silent."));
  let timer = setTimeout(expire, silenceMs);
  try {
    const response = await request("/api/stream", {
      body: { conversations },
      signal: AbortSignal.any([signal, silence.signal]),
    });
    if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream"))
      throw unreachable("The answer was not an event stream.");
    const frames: Frame[] = [];
    const parser = createParser({ onEvent: ({ data }) => frames.push(JSON.parse(data)) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let read = await reader.read(); !read.done && !signal.aborted; read = await reader.read()) {
      clearTimeout(timer);
      timer = setTimeout(expire, silenceMs);
      parser.feed(read.value);
      const failure = frames.find((frame) => frame.type === "error" && frame.conversationId === undefined);
      if (failure?.type === "error") throw TurnwiseError.from(failure.error);
      if (frames.length > 0) receive(frames.splice(0));
    }
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
}
