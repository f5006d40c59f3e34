/** A turn's events as a tree of spans, named by OpenTelemetry's conventions for generative AI. */
import { outputText } from "@turnwise/tools/gate";
import { type Activity, type EventBody, isSettled, type TurnwiseEvent, type Usage } from "@turnwise/transcript";

export interface SpanData {
  name: string;
  start: number;
  end: number;
  attributes: Record<string, string | number | string[] | undefined>;
  children: SpanData[];
}

type Timed = EventBody & { at: number };

const PROVIDER_NAMES: Record<string, string> = { google: "gcp.gemini" };
const FINISH_REASONS: Record<string, string> = {
  done: "stop",
  calls: "tool_call",
  refusal: "content_filter",
  "step-limit": "length",
};

/** `events` runs from the turn's `turn.queued` to its end. */
export function spanOfTurn(
  events: readonly TurnwiseEvent[],
  { owner, content }: { owner?: string; content: boolean },
): SpanData {
  const queued = events[0] as TurnwiseEvent<"turn.queued">;
  const last = events.at(-1) as TurnwiseEvent<"turn.completed" | "turn.failed" | "turn.cancelled">;
  const reference = events.find((event) => event.type === "turn.started")?.using;
  const input = queued.input.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  const output = events
    .filter((event) => event.type === "item.completed")
    .findLast(({ kind }) => kind === "content")?.text;
  const shared = {
    "gen_ai.conversation.id": last.conversationId,
    "session.id": last.conversationId,
    "user.id": queued.options.actor ?? owner,
  };
  return {
    name: ["invoke_agent", reference].filter(Boolean).join(" "),
    start: queued.at,
    end: last.at,
    attributes: {
      ...shared,
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.provider.name": reference && modelOf(reference)["gen_ai.provider.name"],
      "gen_ai.agent.name": reference,
      "turnwise.turn.id": last.turnId,
      "turnwise.turn.status": last.type.slice("turn.".length),
      // Under names of our own, or a backend that sums a trace's usage would count each token twice.
      "turnwise.turn.input_tokens": last.usage.inputTokens,
      "turnwise.turn.output_tokens": last.usage.outputTokens,
      "turnwise.turn.cost": last.usage.costUsd,
      "error.type": last.type === "turn.failed" ? last.error.code : undefined,
      ...(content && {
        "gen_ai.input.messages": messages("user", input),
        "gen_ai.output.messages": messages(
          "assistant",
          output,
          finishReason(last.type === "turn.completed" ? last.reason : "error"),
        ),
      }),
    },
    children: spansOf(events, shared, content),
  };
}

function spansOf(events: readonly Timed[], shared: SpanData["attributes"], content: boolean): SpanData[] {
  const spans: SpanData[] = [];
  const calls = new Map<string, { start: number; nested: Timed[] }>();
  /** A model call starts when what came before it ended. */
  let idleSince = events[0]?.at ?? 0;
  let said: string | undefined;

  for (const event of events) {
    if (event.type === "turn.started") idleSince = event.at;
    if (event.type === "item.completed" && event.kind === "content") said = event.text;
    if (event.type === "activity.event") calls.get(event.activityId)?.nested.push({ ...event.event, at: event.at });
    if (event.type === "step.completed") {
      const attributes = {
        ...shared,
        "gen_ai.operation.name": "chat",
        ...modelOf(event.model),
        ...usageOf(event.usage),
        "gen_ai.response.finish_reasons": event.reason && [finishReason(event.reason)],
      };
      const output = content && { "gen_ai.output.messages": messages("assistant", said, finishReason(event.reason)) };
      spans.push({
        name: `chat ${attributes["gen_ai.request.model"] ?? ""}`.trim(),
        start: idleSince,
        end: event.at,
        attributes: { ...attributes, ...output },
        children: [],
      });
      [idleSince, said] = [event.at, undefined];
    }
    if (event.type !== "activity.upsert") continue;
    const { activity } = event;
    const call = calls.get(activity.id) ?? { start: event.at, nested: [] };
    calls.set(activity.id, call);
    if (!isSettled(activity)) continue;
    const start = activity.durationMs === undefined ? call.start : event.at - activity.durationMs;
    spans.push({
      name: `execute_tool ${activity.name}`,
      start,
      end: event.at,
      attributes: { ...shared, ...toolOf(activity, content) },
      children: spansOf(call.nested, shared, content),
    });
    idleSince = event.at;
  }
  return spans;
}

function toolOf({ id, name, status, verdict, input, output }: Activity, content: boolean): SpanData["attributes"] {
  return {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": name,
    "gen_ai.tool.call.id": id,
    "turnwise.tool.decision": verdict?.decision,
    "error.type": status === "completed" ? undefined : status,
    ...(content && {
      "gen_ai.tool.call.arguments": JSON.stringify(input),
      "gen_ai.tool.call.result": outputText(output),
    }),
  };
}

function modelOf(reference: string): { "gen_ai.provider.name": string; "gen_ai.request.model"?: string } {
  const [provider = "", ...model] = reference.split("/");
  return {
    "gen_ai.provider.name": PROVIDER_NAMES[provider] ?? provider,
    "gen_ai.request.model": model.join("/") || undefined,
  };
}

function usageOf(usage: Usage = {}): SpanData["attributes"] {
  return {
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cacheReadTokens,
    "gen_ai.usage.cache_write.input_tokens": usage.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens,
    // Not part of the conventions, but the name that Langfuse and others read.
    "gen_ai.usage.cost": usage.costUsd,
  };
}

function finishReason(reason = "done"): string {
  return FINISH_REASONS[reason] ?? reason;
}

function messages(role: string, text: string | undefined, finish_reason?: string): string | undefined {
  return text ? JSON.stringify([{ role, parts: [{ type: "text", content: text }], finish_reason }]) : undefined;
}
