/** Puts one reply on the wire, with its pacing and faults. */
import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { type OfferedTool, resolveCall } from "../calls.ts";
import { defaultUsage, type FullReply, type HttpFault, piecesOf, type ScriptRequest } from "../script.ts";
import type { Answer, Wire } from "../wires/wire.ts";

export interface Exchange {
  wire: Wire;
  request: ScriptRequest;
  tools: OfferedTool[];
  streaming: boolean;
  response: ServerResponse;
}

export async function respond(exchange: Exchange, reply: FullReply, released: Promise<void>): Promise<void> {
  const { wire, request, tools, streaming, response } = exchange;
  const { fault, hold, delayMs } = reply;
  if (typeof fault === "object") return refuse(response, wire, fault);
  if (fault === "html") {
    response
      .writeHead(200, { "content-type": "text/html" })
      .end("<!doctype html><title>Sign in</title><h1>Sign in</h1>");
    return;
  }

  const answer: Answer = {
    model: request.model,
    text: piecesOf(reply.text),
    reasoning: piecesOf(reply.reasoning),
    calls: (reply.calls ?? []).map((call) => resolveCall(call, tools)),
    usage: { cacheReadTokens: 0, reasoningTokens: 0, ...(reply.usage ?? defaultUsage) },
    finish: reply.finish,
  };
  if (fault === "stall" && answer.text.length + answer.reasoning.length + answer.calls.length === 0) return;
  const { body } = request.raw;
  const { content, ending } = streaming ? wire.stream(answer, body) : inTwo(JSON.stringify(wire.whole(answer, body)));

  response.writeHead(200, { "content-type": streaming ? wire.streamType : "application/json" }).flushHeaders();
  for (const frame of content) {
    if (delayMs) await sleep(delayMs, undefined, { signal: request.signal });
    response.write(frame);
  }
  if (hold) await Promise.allSettled([hold === true ? released : hold]);
  // Ending the socket rather than the response delivers the content, but not the body's last chunk.
  if (fault === "cut") response.socket?.end();
  else if (fault !== "stall") response.end(fault === "no-finish" ? "" : ending.join(""));
}

export function refuse(
  response: ServerResponse,
  wire: Wire,
  { status, headers, message, code, body }: HttpFault,
): void {
  const sent = body ?? wire.error(status, message ?? `Scripted failure with status ${status}.`, code);
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof sent === "string" ? sent : JSON.stringify(sent));
}

/** Lets faults and holds act on an answer that is not streamed. */
function inTwo(json: string): { content: string[]; ending: string[] } {
  return { content: [json.slice(0, -1)], ending: [json.slice(-1)] };
}
