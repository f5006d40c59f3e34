/** One model call of a fake: what the server does on the wire, done in memory. */
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type ErrorCode, TurnwiseError, type Usage } from "@turnwise/transcript";
import type { ModelRequest } from "@turnwise/transcript/provider";
import type { Player } from "../player.ts";
import { defaultUsage, type FullReply, piecesOf, summarize } from "../script.ts";

type Delta = { type: "content.delta" | "reasoning.delta"; text: string };

const codes: Record<number | string, ErrorCode> = {
  401: "not-signed-in",
  402: "quota-exceeded",
  403: "not-signed-in",
  404: "unknown-model",
  429: "rate-limited",
  503: "overloaded",
  529: "overloaded",
  context_length_exceeded: "context-overflow",
  insufficient_quota: "quota-exceeded",
  cut: "stream-cut",
  "no-finish": "stream-cut",
  stall: "timeout",
  html: "bad-response",
};

export async function play(player: Player, request: ModelRequest, emit: (delta: Delta) => void): Promise<FullReply> {
  const { signal } = request;
  const { released } = player;
  const messages = [...request.messages];
  const reply = await player.next({
    wire: "fake",
    model: request.model ?? "",
    instructions: request.instructions ?? "",
    ...summarize(messages),
    tools: request.tools.map(({ name }) => name),
    signal,
    raw: { path: "", headers: {}, body: { ...request, messages } },
  });
  const { fault, hold, delayMs } = reply;
  if (typeof fault === "object" || fault === "html") throw errorFor(fault);

  for (const kind of ["reasoning", "content"] as const) {
    for (const text of piecesOf(kind === "content" ? reply.text : reply.reasoning)) {
      if (delayMs) await sleep(delayMs, undefined, { signal });
      emit({ type: `${kind}.delta`, text });
    }
  }
  if (hold && !signal.aborted)
    await Promise.race([Promise.allSettled([hold === true ? released : hold]), once(signal, "abort")]);
  signal.throwIfAborted();
  if (fault) throw errorFor(fault);
  return reply;
}

export function usageOf({ usage = defaultUsage }: FullReply): Usage {
  return { ...usage };
}

function errorFor(fault: NonNullable<FullReply["fault"]>): TurnwiseError {
  const remedy = "The script asked for this.";
  if (typeof fault === "string")
    return new TurnwiseError({ code: codes[fault] as ErrorCode, problem: `Scripted failure: ${fault}.`, remedy });

  const { status, message = `Scripted failure with status ${status}.` } = fault;
  const seconds = new Headers(fault.headers).get("retry-after");
  return new TurnwiseError({
    code: codes[fault.code ?? status] ?? codes[status] ?? (status >= 500 ? "server-error" : "bad-request"),
    problem: message,
    remedy,
    retryAfterMs: seconds === null ? undefined : Number(seconds) * 1000,
  });
}
