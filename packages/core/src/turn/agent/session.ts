/** Gets an agent's session to know the whole conversation, by the cheapest way that tells it everything once. */
import type { Tool } from "@turnwise/tools";
import { untilAborted } from "@turnwise/tools/gate";
import { isTurnwiseError, type Part } from "@turnwise/transcript";
import type { AgentProvider, Message, OpenOptions } from "@turnwise/transcript/provider";
import { prepareHistory } from "../../context/handoff.ts";
import { messagesFor } from "../../context/media.ts";
import { digest } from "../../ids.ts";
import { type Binding, CONTINUE } from "../../log/history.ts";
import { renderHistory } from "../../log/render.ts";
import { tokensOf } from "../../log/tokens.ts";
import type { Target } from "../../targets.ts";
import type { Run } from "../run.ts";
import { AgentLink } from "./link.ts";
import type { Slot, WarmSession } from "./pool.ts";

type Agent = Target<AgentProvider>;

/** Assumed for an agent that does not say. It leaves room for the agent's own instructions and tools. */
const DEFAULT_WINDOW = 128_000;

export interface Ready {
  warm: WarmSession;
  input: Part[];
}

export function digestOfTools(tools: readonly Tool[]): string {
  return digest(JSON.stringify(tools.map(({ name, description, inputSchema }) => [name, description, inputSchema])));
}

export async function readySession(run: Run, agent: Agent, slot: Slot, tools: readonly Tool[]): Promise<Ready> {
  const binding = await usableBinding(run, agent, tools);
  if (binding) {
    try {
      const resumed = await resume(run, agent, slot, tools, binding);
      if (resumed) return resumed;
    } catch (error) {
      if (!isTurnwiseError(error, "session-lost")) throw error;
      const message = `${agent.provider.id} no longer has this conversation's session, so a new one gets the history.`;
      run.scope.write({ type: "notice", code: "session-lost", level: "info", message });
    }
  }
  return seed(run, agent, slot, tools);
}

async function windowFor(run: Run, { provider, model }: Agent, historyTokens: number): Promise<number> {
  return (await untilAborted(run.signal, provider.contextTokens?.(model, historyTokens))) ?? DEFAULT_WINDOW;
}

function tokensIn(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + tokensOf(message), 0);
}

async function usableBinding(run: Run, agent: Agent, tools: readonly Tool[]): Promise<Binding | undefined> {
  const { id, capabilities } = agent.provider;
  const binding = run.history.bindings.get(id);
  if (!binding || binding.status === "stale" || binding.tools !== digestOfTools(tools)) return undefined;
  // A summary would tell it again what it already knows.
  if (binding.seen < run.history.compactedThrough) return undefined;
  const { missed } = split(run, binding.seen);
  if (missed.length > 0 && capabilities.seed && !capabilities.append) return undefined;
  const tokens = tokensIn(missed);
  return tokens < (await windowFor(run, agent, tokens)) / 2 ? binding : undefined;
}

async function resume(
  run: Run,
  agent: Agent,
  slot: Slot,
  tools: readonly Tool[],
  binding: Binding,
): Promise<Ready | undefined> {
  const { sessionId, state, seen } = binding;
  let { warm } = slot;
  if (
    !warm ||
    warm.session.closed ||
    warm.session.id !== sessionId ||
    warm.seen !== seen ||
    warm.instructions !== run.instructions
  ) {
    if (!agent.provider.capabilities.resume) return undefined;
    await prepareHistory(run, { window: undefined, tools });
    warm = await open(run, agent, slot, { resume: { sessionId, state }, history: [], tools });
  } else await prepareHistory(run, { window: undefined, tools });

  const { missed, input } = await contentFor(run, agent.provider, seen);
  if (missed.length === 0) return { warm, input };
  if (!warm.session.append) return { warm, input: [...renderHistory(missed), ...input] };
  // Should this fail half way, nobody knows what the session has, and it must not be used again.
  run.scope.write({ ...binding, status: "stale" });
  await run.turn.commit();
  await untilAborted(run.signal, warm.session.append(missed));
  return { warm, input };
}

async function seed(run: Run, agent: Agent, slot: Slot, tools: readonly Tool[]): Promise<Ready> {
  const window = await windowFor(run, agent, tokensIn(run.history.read().messages));
  await prepareHistory(run, { window, tools, newSession: true });
  const { missed, input } = await contentFor(run, agent.provider, -1);
  const inPrompt = missed.length > 0 && !agent.provider.capabilities.seed;
  const warm = await open(run, agent, slot, { history: inPrompt ? [] : missed, tools });
  return { warm, input: inPrompt ? [...renderHistory(missed), ...input] : input };
}

async function open(
  run: Run,
  { provider, model }: Agent,
  slot: Slot,
  options: Pick<OpenOptions, "resume" | "history" | "tools">,
): Promise<WarmSession> {
  const { turn, signal, instructions } = run;
  const { sessions } = turn.runtime;
  // Some agents allow one writer per session, so the old process has to be gone first.
  await untilAborted(signal, sessions.empty(slot));
  await turn.commit();
  const link = new AgentLink(turn.runtime, turn.info.conversationId, provider.id);
  const attachment = link.attach(run, provider.id, options.tools as readonly Tool[]);
  const opening = Promise.resolve().then(() =>
    provider.open({ ...options, cwd: turn.info.cwd, instructions, model, signal }, link),
  );
  try {
    slot.warm = { session: await untilAborted(signal, opening), link, seen: -1, instructions };
    return slot.warm;
  } catch (error) {
    void sessions.discard(opening, link);
    throw error;
  } finally {
    await untilAborted(signal, attachment.written).catch(() => {});
    link.opening = false;
    link.detach();
  }
}

async function contentFor(
  run: Run,
  provider: AgentProvider,
  seen: number,
): Promise<{ missed: readonly Message[]; input: Part[] }> {
  const { missed, prompt } = split(run, seen);
  const parts = (await messagesFor(run, provider, prompt)).flatMap((message) =>
    message.role === "user" ? message.parts : [],
  );
  return { missed: await messagesFor(run, provider, missed), input: parts.length > 0 ? parts : CONTINUE };
}

/** What the agent has not seen: this run's unanswered user messages are its prompt, and the rest is history. */
function split({ history, startSeq }: Run, seen: number): { missed: Message[]; prompt: Message[] } {
  const { messages, seqs } = history.read();
  const first = seqs.findLastIndex((seq) => seq <= seen) + 1;
  let end = messages.length;
  while (end > first && messages[end - 1]?.role === "user" && (seqs[end - 1] ?? 0) >= startSeq) end--;
  return { missed: messages.slice(first, end), prompt: messages.slice(end) };
}
