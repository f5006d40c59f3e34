/** An agent's turn: find its session, prompt it, and record how far that session has got. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Tool } from "@turnwise/tools";
import { type Policy, untilAborted } from "@turnwise/tools/gate";
import { type CompletionReason, type Part, TurnwiseError } from "@turnwise/transcript";
import type { Plugin } from "@turnwise/transcript/plugin";
import type { AgentProvider, AgentSession } from "@turnwise/transcript/provider";
import { messagesFor } from "../context/media.ts";
import { withOutputRequest } from "../context/output.ts";
import type { Binding } from "../log/history.ts";
import type { Target } from "../targets.ts";
import type { Slot, WarmSession } from "./agent/pool.ts";
import { digestOfTools, readySession } from "./agent/session.ts";
import { policyFor } from "./calls.ts";
import { mayStep, type Run, toolsFor } from "./run.ts";

type Agent = Target<AgentProvider>;

/** How long an agent gets to stop by itself after a cancel, before its session is closed. */
const CANCEL_GRACE_MS = 3000;

export async function runAgent(run: Run, agent: Agent): Promise<CompletionReason> {
  const { turn, signal } = run;
  const { sessions } = turn.runtime;
  assertEnforceable(run, agent.provider);
  const slot = await sessions.take(turn.info.conversationId, [agent.provider.id, ...run.scope.path].join("/"), {
    nested: run.depth > 0,
    signal,
  });
  try {
    for (let follows = beganByAgent(run); ; follows = false) {
      if (!run.worker) turn.takeSteering();
      await mayStep(run, agent.reference);
      const tools = await offeredTools(run, agent.provider);
      const reason = follows ? await follow(run, agent, slot, tools) : await prompt(run, agent, slot, tools);
      Object.assign(run, { prompted: true, repairing: false });
      if (run.worker || reason !== "done" || turn.steering().length === 0) return reason;
    }
  } finally {
    sessions.release(slot, !run.worker);
  }
}

function beganByAgent({ turn, depth, repaired }: Run): boolean {
  return turn.record.queued.origin === "agent" && depth === 0 && !repaired;
}

/** The rules, and the plugins' checks of tool results, that an agent cannot be held to. */
export function unenforcedOn(agent: AgentProvider, policy: Policy, plugins: readonly Plugin[]): string[] {
  const blind = agent.capabilities.screen ? [] : plugins.filter(({ mustScreenResults }) => mustScreenResults);
  return [
    ...policy.unenforced(agent.coverage),
    ...blind.map(({ name }) => `the ${name} plugin's check of tool results`),
  ];
}

function assertEnforceable(run: Run, provider: AgentProvider): void {
  const { id } = provider;
  const { options, plugins } = run.turn.runtime;
  const rules = options.allowUnenforced?.includes(id) ? [] : unenforcedOn(provider, policyFor(run), plugins);
  if (rules.length === 0) return;
  throw new TurnwiseError({
    code: "policy-not-enforced",
    problem: `${id} cannot enforce these rules of the policy: ${rules.join("; ")}.`,
    remedy: `See app.policy.explain("${id}"). Use another agent, or accept the gap with allowUnenforced: ["${id}"].`,
  });
}

async function offeredTools(run: Run, { id, capabilities }: AgentProvider): Promise<readonly Tool[]> {
  const tools = await toolsFor(run);
  if (capabilities.needsFetch && !tools.some(({ name }) => name === "web_fetch")) {
    const { webTools } = await import("@turnwise/tools/web");
    return [...tools, ...webTools({ search: false, crawl4ai: false })];
  }
  if (capabilities.tools || tools.length === 0) return tools;
  run.scope.write({
    type: "notice",
    code: "tools-unsupported",
    level: "warning",
    message: `${id} cannot use the host's tools.`,
  });
  return [];
}

async function prompt(run: Run, agent: Agent, slot: Slot, tools: readonly Tool[]): Promise<CompletionReason> {
  const { warm, input } = await readySession(run, agent, slot, tools);
  const request: Part[] = run.output ? [{ type: "text", text: withOutputRequest(undefined, run.output.schema) }] : [];
  return attend(run, agent, slot, tools, () =>
    warm.session.prompt({
      input: [...input, ...request],
      model: agent.model,
      settings: run.settings,
      continues: run.turn.record.queued.origin === "continue" && !run.worker && !run.prompted,
      repairs: run.repairing,
    }),
  );
}

/** There is nothing to follow if the session that began the turn has gone since. */
async function follow(run: Run, agent: Agent, slot: Slot, tools: readonly Tool[]): Promise<CompletionReason> {
  const session = slot.warm?.session;
  if (!session?.follow || session.closed) return "done";
  // If other providers have had turns since, the session is behind and this turn must not hide that.
  const behind = (run.history.read().seqs.at(-1) ?? 0) > (slot.warm?.seen ?? 0);
  return attend(run, agent, slot, tools, session.follow.bind(session), behind);
}

/** Connects the session to this run while `work` lasts. */
async function attend(
  run: Run,
  agent: Agent,
  slot: Slot,
  tools: readonly Tool[],
  work: () => Promise<{ reason?: CompletionReason }>,
  behind = false,
): Promise<CompletionReason> {
  const { turn, scope, signal } = run;
  const warm = slot.warm as WarmSession;
  const { session, link } = warm;
  const bind = (status: Binding["status"]): void => {
    warm.seen = turn.driver.ledger.seq;
    const known = {
      sessionId: session.id,
      seen: warm.seen,
      tools: digestOfTools(tools),
      state: structuredClone(session.state),
    };
    scope.write({ type: "session.bound", provider: agent.provider.id, status: behind ? "stale" : status, ...known });
  };

  bind("prompting");
  await turn.commit();
  const attachment = link.attach(run, agent.reference, tools);
  const working = (async () => {
    signal.throwIfAborted();
    return work();
  })();
  const stopSteering = forwardSteering(run, agent.provider, session);
  let succeeded = false;
  try {
    const { reason = "done" } = (await untilAborted(signal, working)) ?? {};
    await untilAborted(signal, attachment.written);
    if (attachment.refusal) turn.stop(attachment.refusal.error);
    signal.throwIfAborted();
    succeeded = true;
    return reason;
  } finally {
    if (signal.aborted && !(await stops(session, working))) void turn.runtime.sessions.empty(slot);
    await stopSteering();
    await untilAborted(signal, attachment.written).catch(() => {});
    attachment.flush();
    // Text that a failure cut off is left open, for failover to discard.
    if (succeeded || signal.aborted) scope.endItems("complete");
    link.detach();
    // Whether a prompt that produced nothing reached the agent's history is anyone's guess.
    bind(succeeded || attachment.produced ? "idle" : "stale");
  }
}

async function stops(session: AgentSession, working: Promise<unknown>): Promise<boolean> {
  const timer = new AbortController();
  const stopped = Promise.allSettled([Promise.resolve().then(() => session.cancel()), working]).then(() => true);
  return Promise.race([stopped, sleep(CANCEL_GRACE_MS, false, { signal: timer.signal })]).finally(() => timer.abort());
}

/** Hands steering messages to the running prompt. One that comes too late stays in the inbox, for the next prompt. */
function forwardSteering(run: Run, provider: AgentProvider, session: AgentSession): () => Promise<void> {
  const { turn } = run;
  if (run.worker || !session.steer) return async () => {};
  let sending = Promise.resolve();
  let open = true;
  const send = async (): Promise<void> => {
    for (const command of turn.steering()) {
      const [message] = await messagesFor(run, provider, [{ role: "user", parts: command.input }], true);
      open &&= message?.role === "user" && (await untilAborted(run.signal, session.steer?.(message.parts))) === true;
      if (open) turn.takeSteering([command]);
    }
  };
  turn.onSteer = () => {
    sending = sending.then(send).catch(() => {
      open = false;
    });
  };
  turn.onSteer();
  return () => {
    turn.onSteer = undefined;
    return sending;
  };
}
