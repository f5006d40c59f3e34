/**
 * Brings an agent's session up to date with the conversation. It resumes a session where it can, and otherwise starts a
 * new one with the history. Either way, the agent sees each message once.
 */
import type { Tool } from "@turnwise/tools";
import { untilAborted } from "@turnwise/tools/gate";
import { type CompletionReason, type ContextUse, isTurnwiseError, type Part } from "@turnwise/transcript";
import {
  type AgentEvent,
  type AgentProvider,
  type AgentSession,
  CONTINUE,
  type Message,
  type OpenOptions,
} from "@turnwise/transcript/provider";
import { type Piece, withoutRefused } from "../../context/refusals.ts";
import { tokensIn } from "../../estimate.ts";
import { digest } from "../../ids.ts";
import type { Binding } from "../../log/history.ts";
import { renderHistory } from "../../log/render.ts";
import { tokensOfAll } from "../../log/tokens.ts";
import type { Attempt } from "../attempt.ts";
import { sandboxFor } from "../auto.ts";
import { policyFor } from "../calls.ts";
import { launcherFor } from "../confinement.ts";
import { givenTo } from "../past-refusals.ts";
import type { StepPreparer } from "../prepare-step.ts";
import type { Run } from "../run.ts";
import { AgentLink } from "./link.ts";
import type { Slot, WarmSession } from "./pool.ts";
import { PromptHost, type Spawn } from "./prompt-host.ts";

/** The state that is needed to run one prompt of an agent. */
export interface AgentJob {
  attempt: Attempt<AgentProvider>;
  slot: Slot;
  tools: readonly Tool[];
  spawn: Spawn;
  preparer: StepPreparer;
  /** The parts of the history that the service refused. The old session holds them, so a new session is started. */
  leftOut?: Piece[];
}

/** The window to assume if an agent does not report one. It leaves room for the agent's own instructions and tools. */
const DEFAULT_WINDOW = 128_000;

const PROBE: Part = { type: "text", text: "This is only a test of the connection. Use no tools, and reply with OK." };

interface Ready {
  warm: WarmSession;
  input: Part[];
}

export async function readySession(job: AgentJob): Promise<Ready> {
  const { run, target } = job.attempt;
  await job.attempt.room.weighFiles();
  const binding = job.leftOut ? undefined : await usableBinding(job);
  try {
    const resumed = binding && (await resume(job, binding));
    if (resumed) return resumed;
  } catch (error) {
    if (!isTurnwiseError(error, "session-lost")) throw error;
    const message = `${target.provider.id} no longer has this conversation's session, so a new one gets the history.`;
    run.scope.notice({ code: "session-lost", level: "info", message });
  }
  return seed(job);
}

/** Logs how much of the conversation the session has seen. Erasing also uses these events to find sessions. */
export function bind(
  { attempt: { run, target, room }, tools }: AgentJob,
  warm: WarmSession,
  status: Binding["status"],
  context?: ContextUse,
): void {
  const { id: sessionId, state } = warm.session;
  warm.seen = run.turn.port.ledger.seq;
  const known = { sessionId, seen: warm.seen, tools: setupOf(run, tools), state: structuredClone(state) };
  run.scope.write({
    type: "session.bound",
    provider: target.provider.id,
    status,
    window: room.shortenedFor,
    ...known,
    ...(context && { context }),
  });
}

async function usableBinding({ attempt, tools }: AgentJob): Promise<Binding | undefined> {
  const { history } = attempt.run;
  const { id, capabilities } = attempt.target.provider;
  const binding = history.bindings.get(id);
  if (!binding || binding.status === "stale" || binding.tools !== setupOf(attempt.run, tools)) return undefined;
  // If the session's history was shortened for a smaller window, start a new session so that this model gets more of
  // it.
  if (binding.window && (await windowFor(attempt, history.read().tokens)) > binding.window) return undefined;
  const { missed } = split({ attempt }, binding.seen);
  if (missed.length > 0 && capabilities.seed && !capabilities.append) return undefined;
  const tokens = tokensOfAll(missed);
  return tokens < (await windowFor(attempt, tokens)) / 2 ? binding : undefined;
}

async function resume(job: AgentJob, binding: Binding): Promise<Ready | undefined> {
  const { attempt, slot, tools } = job;
  const { run, target } = attempt;
  const { sessionId, state, seen } = binding;
  const isCurrent = ({ session, ...warm }: WarmSession): boolean =>
    !session.closed &&
    session.id === sessionId &&
    warm.confinedBy === confiningPolicy(run) &&
    warm.seen === seen &&
    warm.instructions === run.instructions;
  const current = slot.warm && isCurrent(slot.warm) ? slot.warm : undefined;
  if (!current && !target.provider.capabilities.resume) return undefined;
  await attempt.prepareHistory({ window: await windowFor(attempt, 0), tools, session: "resumed" });
  const warm = current ?? (await open(job, { resume: { sessionId, state: structuredClone(state) }, history: [] }));

  const { missed, input } = await contentFor(job, seen);
  if (missed.length === 0) return { warm, input };
  if (!warm.session.append) return { warm, input: [...renderHistory(missed), ...input] };
  // Mark the session stale first. If the append fails halfway, its history is unknown and it must not be reused.
  run.scope.write({ ...binding, status: "stale" });
  await run.turn.commit();
  await attempt.call(() => warm.session.append?.(missed));
  return { warm, input };
}

async function seed(job: AgentJob): Promise<Ready> {
  const { attempt, tools } = job;
  const window = await windowFor(attempt, attempt.run.history.read().tokens);
  await attempt.prepareHistory({ window, tools, session: "new" });
  return openSeeded(job);
}

/**
 * Tests whether the service accepts the history. It uses a temporary session, whose actions are all denied and which is
 * erased afterwards.
 */
export async function probe(job: AgentJob): Promise<{ reason?: CompletionReason }> {
  const { attempt } = job;
  const { turn, settings, history, scope } = attempt.run;
  const { provider, model, reference } = attempt.target;
  const { warm, input } = await openSeeded({ ...job, slot: { ...job.slot, warm: undefined } });
  const { session, link } = warm;
  const emit = (event: AgentEvent): void => {
    if (event.type === "step.completed" && event.usage) turn.logUsage(reference, event.usage);
  };
  // A link with no host attached denies everything.
  const denier = new AgentLink(turn.port.betweenTurns);
  link.attach({ ...denier, emit, has: () => false, standIn() {}, end: () => [] }, reference);
  try {
    // Log the temporary session, so that it can still be erased after a crash. Then log the conversation's own session
    // again, so that it stays the current one.
    const own = history.bindings.get(provider.id);
    bind(job, warm, "stale");
    if (own?.status === "idle") scope.write(own);
    await turn.commit();
    return (await attempt.call(() => session.prompt({ input: [...input, PROBE], model, settings }))) ?? {};
  } finally {
    const closing = turn.services.sessions.discard(
      Promise.resolve(erasedOnClose(session, provider, turn.info.cwd)),
      link,
    );
    await untilAborted(attempt.run.signal, closing);
  }
}

async function openSeeded(job: AgentJob): Promise<Ready> {
  const { attempt } = job;
  const { missed, input } = await contentFor(job, -1);
  const inPrompt = missed.length > 0 && !attempt.target.provider.capabilities.seed;
  const warm = await open(job, { history: inPrompt ? [] : missed });
  return { warm, input: inPrompt ? [...renderHistory(missed), ...input] : input };
}

async function open(job: AgentJob, options: Pick<OpenOptions, "resume" | "history">): Promise<WarmSession> {
  const { attempt, slot, tools } = job;
  const { turn, signal, instructions } = attempt.run;
  const { provider, model, reference } = attempt.target;
  const { sessions } = turn.services;
  // Some agents allow one writer per session, so the old process has to be gone first.
  await untilAborted(signal, sessions.empty(slot));
  await turn.commit();
  const link = new AgentLink(turn.port.betweenTurns);
  const host = new PromptHost(job, { isOpening: true });
  link.attach(host, reference);
  const { cwd } = turn.info;
  const launcher = launcherFor(turn, policyFor(attempt.run), link);
  const opening = Promise.resolve().then(() =>
    provider.open(
      { ...options, tools, cwd, instructions: attempt.room.instructions, model, signal, ...(launcher && { launcher }) },
      link,
    ),
  );
  try {
    slot.warm = {
      session: await attempt.call(() => opening),
      link,
      seen: -1,
      confinedBy: confiningPolicy(attempt.run),
      instructions,
    };
    return slot.warm;
  } catch (error) {
    // If a new session still opens, erase it as it closes. It will not be in the log, so nothing could erase it later.
    const closing = options.resume ? opening : opening.then((session) => erasedOnClose(session, provider, cwd));
    void sessions.discard(closing, link);
    throw error;
  } finally {
    await host.reports.settle();
    link.detach();
  }
}

/**
 * The policy for the session's sandbox, if it has one. A running sandbox cannot change its rules, so a turn with
 * another policy, such as a read-only turn, needs a new process.
 */
function confiningPolicy(run: Run): WarmSession["confinedBy"] {
  return sandboxFor(run.turn.services.options, run.turn.options) && policyFor(run);
}

function erasedOnClose(session: AgentSession, provider: AgentProvider, cwd: string): Pick<AgentSession, "close"> {
  return {
    async close() {
      await session.close();
      await provider.erase?.({ sessionId: session.id, cwd, state: session.state });
    },
  };
}

async function windowFor(attempt: Attempt, historyTokens: number): Promise<number> {
  const { model } = attempt.target;
  const tokens = historyTokens + tokensIn(attempt.run.instructions ?? "");
  return (await attempt.call((provider) => provider.contextTokens?.(model, tokens))) ?? DEFAULT_WINDOW;
}

async function contentFor(job: AgentJob, seen: number): Promise<{ missed: readonly Message[]; input: Part[] }> {
  const { attempt } = job;
  const { missed, prompt } = split(job, seen);
  const parts = (await attempt.adapt(prompt)).flatMap((message) => (message.role === "user" ? message.parts : []));
  return { missed: await attempt.adapt(missed), input: parts.length > 0 ? parts : CONTINUE };
}

/**
 * Identifies the tools and the sandbox that a session was opened with. A session is resumed only if both match. The
 * sandbox matters because it keeps its sessions in a folder of its own.
 */
function setupOf({ turn }: Run, tools: readonly Tool[]): string {
  const { options } = turn.services;
  return digestOfTools(tools) + (sandboxFor(options, turn.options) === options.sandbox ? "" : " auto");
}

function digestOfTools(tools: readonly Tool[]): string {
  return digest(JSON.stringify(tools.map(({ name, description, inputSchema }) => [name, description, inputSchema])));
}

/** What the agent has not seen: this run's unanswered user messages are its prompt, and the rest is history. */
function split(
  { attempt, leftOut }: Pick<AgentJob, "attempt" | "leftOut">,
  seen: number,
): { missed: Message[]; prompt: Message[] } {
  const { startSeq } = attempt.run;
  const given = givenTo(attempt);
  const [messages, seqs] = [withoutRefused(given, leftOut), given.seqs];
  const first = seqs.findLastIndex((seq) => seq <= seen) + 1;
  let end = messages.length;
  while (end > first && messages[end - 1]?.role === "user" && (seqs[end - 1] ?? 0) >= startSeq) end--;
  return { missed: messages.slice(first, end), prompt: messages.slice(end) };
}
