import { setMaxListeners } from "node:events";
import { type CompletionReason, type TurnResult, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import {
  type AgentHost,
  type AgentProvider,
  type AgentSession,
  FULL_COVERAGE,
  type Message,
  type PromptOptions,
} from "@turnwise/transcript/provider";
import { cancelled, invalidConfig } from "../errors.ts";
import { longId } from "../ids.ts";
import { isOutOfReach, listOf } from "../targets.ts";
import { Crew, spawnOptions } from "./crew.ts";
import { type Role, SHARED_OPTIONS, type TeamOptions } from "./options.ts";
import { progressIn } from "./progress.ts";
import { byDelegation, byPlan, PLANNER } from "./strategies.ts";

/** A provider whose planner hands tasks to roles, each any model or agent, all under the orchestrator's policy. */
export function team(options: TeamOptions): AgentProvider {
  checkOptionNames("team()", options, { ...SHARED_OPTIONS, roles: true, solo: true });
  check(options);
  const members = Object.entries({ [PLANNER]: plannerOf(options), ...options.roles });
  return {
    kind: "agent",
    id: options.id,
    // The planner works on the conversation's own history, so a session here holds nothing worth keeping.
    capabilities: {
      seed: true,
      // It starts no program, and each member is held to the sandbox by itself.
      sandbox: true,
      resume: false,
      append: false,
      steer: false,
      tools: true,
      images: true,
      files: true,
      screen: true,
    },
    // Each member's own coverage, and whether it can screen results, is checked when it starts.
    coverage: FULL_COVERAGE,
    roles: Object.fromEntries(
      members.map(([name, { model, instructions }]) => [name, { model: listOf(model), instructions }]),
    ),
    status: async () => ({ available: true }),
    models: async () => [],
    contextTokens: async () => Infinity,
    open: async ({ history }, host) => new TeamSession(options, history, host),
    erase: async () => [],
  };
}

class TeamSession implements AgentSession {
  readonly id = longId();
  /** Good for one prompt, so that each gets the history as it then stands. */
  closed = false;
  readonly #team: TeamOptions;
  readonly #host: AgentHost;
  readonly #controller = new AbortController();
  #history: readonly Message[];

  constructor(options: TeamOptions, history: readonly Message[], host: AgentHost) {
    this.#team = options;
    this.#history = history;
    this.#host = host;
    setMaxListeners(0, this.#controller.signal);
  }

  async prompt({ input, continues, repairs, model }: PromptOptions): Promise<{ reason?: CompletionReason }> {
    const [team, host, { signal }] = [this.#team, this.#host, this.#controller];
    const earlier = continues ? progressIn(this.#history) : { input, reports: [] };
    this.closed = true;
    this.#history = [];
    const crew = new Crew(
      team,
      host,
      earlier.input.flatMap((part) => (part.type === "image" ? part : [])),
      earlier.reports,
    );
    if (model !== undefined) return this.#conclude(await host.spawn(spawnOptions(roleOf(team, model))));
    const job = { team, host, crew, signal, planner: spawnOptions(plannerOf(team)) };
    // The work is done, and only the answer's shape is wrong.
    if (repairs) return this.#conclude(await host.spawn({ ...job.planner, tools: [], readOnly: true }));
    return this.#conclude(await (team.strategy === "plan" ? byPlan(job) : byDelegation(job)), crew);
  }

  async cancel(): Promise<void> {
    this.#controller.abort(cancelled());
  }

  close(): Promise<void> {
    return this.cancel();
  }

  /** Work that is done is never thrown away or started over: if the planner is lost, the reports are the answer. */
  #conclude({ status, reason, error }: TurnResult, crew?: Crew): { reason?: CompletionReason } {
    const stopped = [...(crew?.stopped ?? [])];
    const ending = { reason: stopped[0]?.reason ?? "done" };
    if (status !== "failed") return status === "completed" && reason !== "done" ? { reason } : ending;
    const reports = [...(crew?.reports ?? []), ...stopped].filter(({ role }) => role !== PLANNER);
    if (reports.length === 0 || !isOutOfReach(error.code)) throw TurnwiseError.from(error);
    const message = `The planner failed, so the answer is the workers' reports as they are. ${error.message}`;
    this.#host.emit({ type: "notice", code: "planner-failed", level: "warning", message });
    const text = reports.map(({ role, text }) => `**${role}**\n\n${text}`).join("\n\n");
    this.#host.emit({ type: "item.completed", itemId: "reports", kind: "content", text });
    return ending;
  }
}

function plannerOf({ planner }: TeamOptions): Omit<Role, "description"> {
  return typeof planner === "object" && "model" in planner ? planner : { model: planner };
}

/** `model: "crew/coder"` gives a turn to that one role. */
function roleOf(options: TeamOptions, name: string): Omit<Role, "description"> {
  if (name === PLANNER) return plannerOf(options);
  if (Object.hasOwn(options.roles, name)) return options.roles[name] as Role;
  const remedy = `Its roles are: ${Object.keys(options.roles).join(", ")}.`;
  throw new TurnwiseError({
    code: "unknown-model",
    problem: `The team "${options.id}" has no role "${name}".`,
    remedy,
  });
}

function check({ id, planner, roles = {}, solo, strategy = "delegate", limits = {} }: TeamOptions): void {
  const refuse = (problem: string, remedy: string): never => {
    throw invalidConfig(`The team "${id}" ${problem}.`, remedy);
  };
  if (!planner) refuse("has no planner", "Give it a model reference as `planner`.");
  const member = { model: true, instructions: true, tools: true, maxSteps: true, readOnly: true } as const;
  if (typeof planner === "object" && "model" in planner) checkOptionNames("The planner", planner, member);
  if (!["delegate", "plan"].includes(strategy)) refuse(`has the strategy "${strategy}"`, 'Use "delegate" or "plan".');
  for (const [name, value] of Object.entries(limits)) {
    const isSound = ["workers", "tokens", "costUsd"].includes(name) && (value === undefined || value >= 0);
    if (!isSound)
      refuse(`has a malformed limit "${name}"`, "Give `workers`, `tokens` or `costUsd` a number, 0 or more.");
  }
  if (Object.keys(roles).length === 0) refuse("has no roles", "Give it at least one, as { model, description }.");
  if (PLANNER in roles) refuse(`has a role named "${PLANNER}"`, "That name is the planner's own: choose another.");
  if (solo !== undefined && !Object.hasOwn(roles, solo))
    refuse(`has no role "${solo}" to work solo`, "Name one of its roles.");
  for (const [name, role] of Object.entries(roles)) {
    if (!role?.model || !role.description)
      refuse(`has an incomplete role "${name}"`, "Give it a `model` and a `description`.");
    checkOptionNames(`The role "${name}"`, role, { ...member, description: true, images: true });
  }
}
