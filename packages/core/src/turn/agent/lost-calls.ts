/**
 * Estimates the usage that a crash lost. Some agents report a model call only after its actions have been approved or
 * have ended, and keep no record of it until then.
 */
import type { EventBody, Usage } from "@turnwise/transcript";
import type { AgentProvider } from "@turnwise/transcript/provider";
import { tokensIn } from "../../estimate.ts";
import { spendOf } from "../../meter/spend.ts";
import type { ActiveTurn } from "../active-turn.ts";

/** What the log shows of one agent's model calls. That is the turn's own agent, a worker or a sub-agent. */
interface Speaker {
  provider?: AgentProvider;
  model: string;
  /** Its last reported call. */
  last?: Usage;
  /** For each activity, whether it was first logged with no input, because the model was still writing it. */
  wasStreamed: Map<string, boolean>;
  /** The size of each action that the model has asked for since its last reported call. `words` sizes its text. */
  calls: Map<string, number>;
  words: number;
  inner: Map<string, Speaker>;
}

/** Logs an estimate for each call that asked for an action and was never reported. None is estimated twice. */
export async function estimateLostCalls(turn: ActiveTurn): Promise<void> {
  const root = speakerOf({ model: "" });
  for (const event of turn.record.events) note(turn, root, event);
  const steps: EventBody[] = [];
  for (const speaker of everyone(root)) {
    if (speaker.calls.size === 0) continue;
    const usage = await estimate(speaker, speaker === root ? turn.port.ledger.history.tokens : 0);
    const { model } = speaker;
    steps.push({ type: "step.completed", step: turn.scope.step, model, aside: true, estimated: true, usage });
  }
  for (const step of steps) turn.write(step);
}

function speakerOf({ provider, model }: Pick<Speaker, "provider" | "model">): Speaker {
  return { provider, model, wasStreamed: new Map(), calls: new Map(), words: 0, inner: new Map() };
}

function everyone(speaker: Speaker): Speaker[] {
  return [speaker, ...[...speaker.inner.values()].flatMap(everyone)];
}

function forgetCall(speaker: Speaker): void {
  speaker.calls.clear();
  speaker.words = 0;
}

function note(turn: ActiveTurn, speaker: Speaker, event: EventBody): void {
  switch (event.type) {
    case "activity.event": {
      const inner = speaker.inner.get(event.activityId) ?? speakerOf(speaker);
      speaker.inner.set(event.activityId, inner);
      note(turn, inner, event.event);
      return;
    }
    case "turn.started":
    case "turn.resumed":
    case "provider.switched":
      speaker.model = (event.type === "provider.switched" ? event.to : event.using) ?? "";
      speaker.provider = speaker.last = undefined;
      return;
    case "session.bound": {
      const provider = event.status === "prompting" && turn.services.targets.find(event.provider)?.provider;
      // Ignore a session that is marked stale. An abandoned turn does that before its lost calls are estimated.
      if (event.status === "stale") return;
      forgetCall(speaker);
      speaker.provider = provider && provider.kind === "agent" ? provider : undefined;
      return;
    }
    case "step.completed":
      if (event.estimated) everyone(speaker).forEach(forgetCall);
      if (event.aside) return;
      forgetCall(speaker);
      Object.assign(speaker, { model: event.model, last: event.usage });
      return;
    case "item.completed":
      speaker.words += tokensIn(event.text);
      return;
    case "activity.upsert": {
      const { id, input } = event.activity;
      const wasStreamed = speaker.wasStreamed.get(id);
      speaker.wasStreamed.set(id, input === undefined);
      // An agent that reports after approvals has already reported any action that it did not stream, such as a host
      // tool's call. So only its streamed actions can belong to an unreported model call.
      const late = speaker.provider?.capabilities.reportsAfter;
      const isUnreported = late === "actions" ? wasStreamed === undefined : late === "approvals" && wasStreamed;
      if (isUnreported && input !== undefined) speaker.calls.set(id, tokensIn(JSON.stringify(input)));
      return;
    }
  }
}

/** Takes the input to be the previous call's input plus its output. For a first call, it is the history. */
async function estimate({ provider, model, last, calls, words }: Speaker, historyTokens: number): Promise<Usage> {
  const before = spendOf(last);
  const usage: Usage = {
    inputTokens: before.tokens || historyTokens,
    outputTokens: [...calls.values()].reduce((sum, size) => sum + size, words),
    ...(last?.cacheReadTokens && { cacheReadTokens: last.cacheReadTokens }),
  };
  // Only the agent may know the model's price, so use the cost per token of its last reported call.
  const atLastRate = before.costUsd && before.tokens && (before.costUsd * spendOf(usage).tokens) / before.tokens;
  const priced = atLastRate ? { ...usage, costUsd: atLastRate } : usage;
  const costUsd = provider?.costOf ? await provider.costOf(priced, [model]) : priced.costUsd;
  return costUsd === undefined ? usage : { ...usage, costUsd };
}
