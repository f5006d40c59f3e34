/** What `turnwise.toml` may hold. Keys are in snake case, and are also recognized in any other case or separator. */
import { homedir } from "node:os";
import { resolve } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { agentProviders } from "@turnwise/providers/discover";
import { messageOf } from "@turnwise/transcript";
import { allowsModel } from "@turnwise/transcript/plugin";
import { z } from "zod";
import type { Environment } from "../environment.ts";
import { MODEL_APIS, providerOf, TOUR_ID } from "../references.ts";
import { teamOf } from "./team.ts";

export function fold(key: PropertyKey): string {
  return String(key).toLowerCase().replace(/[-_ ]/g, "");
}

function table<Shape extends z.ZodRawShape>(shape: Shape) {
  const names = Object.keys(shape);
  return z.preprocess((given, context) => {
    if (typeof given !== "object" || given === null || Array.isArray(given)) return given;
    const known: Record<string, unknown> = {};
    for (const [key, value] of Object.entries(given)) {
      const name = names.find((each) => fold(each) === fold(key));
      if (name && !(name in known)) known[name] = value;
      else {
        const message = name ? "it is given twice" : `there is no such key. The keys here are ${names.join(", ")}`;
        context.addIssue({ code: "custom", path: [key], message });
      }
    }
    return known;
  }, z.object(shape));
}

function oneOf<const Names extends readonly string[]>(...names: Names) {
  return z.preprocess((given) => (typeof given === "string" ? given.trim().toLowerCase() : given), z.enum(names));
}

const text = z.string().trim().min(1, "it is empty");
const count = z.int().positive();
const id = text.regex(/^\w[\w.-]*$/, "an id has only letters, digits, dots, dashes and underscores");
const reference = z.union([text, z.array(text).min(1)], 'it must be "provider", "provider/model" or a list of them');
const webAddress = z
  .url({ protocol: /^https?$/, error: "it must be an address that starts with http:// or https://" })
  .refine((address) => !/^\w+:\/\/[^/?#]*@/.test(address), "a user name or password goes in headers, as authorization");

const rule = table({
  effect: oneOf("read", "write", "command", "network", "tool").optional(),
  tool: text.optional(),
  match: text.optional(),
  except: z.union([text, z.array(text)], "it must be a pattern or a list of them").optional(),
  decision: oneOf("allow", "deny", "ask"),
  name: text.optional(),
  reason: text.optional(),
}).superRefine((given, context) => {
  try {
    // Making one starts nothing, and it is what knows a good rule.
    new Orchestrator({ providers: [], policy: [given] });
  } catch (error) {
    context.addIssue({ code: "custom", message: messageOf(error).replace("Policy rule 1", "it") });
  }
});

const role = table({
  model: reference,
  description: text,
  instructions: text.optional(),
  tools: z.array(text).optional(),
  read_only: z.boolean().optional(),
});

const team = table({
  id,
  planner: reference,
  strategy: oneOf("delegate", "plan").optional(),
  concurrency: count.optional(),
  roles: z.record(z.string(), role).optional(),
}).superRefine((given, context) => {
  try {
    teamOf(given);
  } catch (error) {
    context.addIssue({ code: "custom", path: ["roles"], message: messageOf(error).replace(/^The team ".*?"/, "it") });
  }
});

const action = oneOf("warn", "redact", "block");

const expression = text.transform((source, context) => {
  try {
    return new RegExp(source, "i");
  } catch {
    context.addIssue({ code: "custom", message: "it is not a regular expression" });
    return z.NEVER;
  }
});

const contentRule = table({ name: text, text: text.optional(), regex: expression.optional(), action }).transform(
  ({ text, regex, ...rest }, context) => {
    const pattern = text ?? regex;
    if (pattern && !(text && regex)) return { ...rest, pattern };
    context.addIssue({ code: "custom", message: "it needs either a text or a regex" });
    return z.NEVER;
  },
);

const limit = table({
  hours: z.number().positive(),
  tokens: count.optional(),
  cost_usd: z.number().positive().optional(),
  requests: count.optional(),
})
  .refine(({ tokens, cost_usd, requests }) => tokens ?? cost_usd ?? requests, "it needs tokens, cost_usd or requests")
  .transform(({ hours, cost_usd, ...rest }) => ({
    ...rest,
    per: "user" as const,
    windowMs: hours * 3_600_000,
    costUsd: cost_usd,
  }));

const governance = table({
  models: z.array(text).optional(),
  pii: action.optional(),
  content: z.array(contentRule).optional(),
  limits: z.array(limit).optional(),
});

/** Relative paths start at `folder`, and `${NAME}` is looked up in `env`. */
export function configSchema(folder: string, env: Environment) {
  const expanded = z.string().transform((value, context) =>
    value.replace(/^~(?=[/\\]|$)|\$\{(\w+)\}/g, (_, name: string | undefined) => {
      const found = name ? env[name] : homedir();
      if (found === undefined) context.addIssue({ code: "custom", message: `the variable ${name} is not set` });
      return found ?? "";
    }),
  );
  const path = text
    .regex(/^\P{Cc}*$/u, "a backslash in double quotes starts an escape. Put a Windows path in single ones")
    .pipe(expanded)
    .transform((value) => resolve(folder, value));
  const plainPaths = z
    .array(text.regex(/^[^*]*$/, "a pattern with * goes in a [[policy]] rule").pipe(expanded))
    .optional();
  const variables = z.record(z.string(), expanded).optional();
  const command = text
    .pipe(expanded)
    .transform((value) => (/^\.\.?[/\\]/.test(value) ? resolve(folder, value) : value));
  const program = { args: z.array(expanded).optional(), env: variables, cwd: path.optional() };

  const dollars = z.number().nonnegative();
  const price = table({
    input: dollars,
    output: dollars,
    cache_read: dollars.optional(),
    cache_write: dollars.optional(),
  }).transform(({ cache_read, cache_write, ...rest }) => ({ ...rest, cacheRead: cache_read, cacheWrite: cache_write }));
  const prices = z.record(z.string(), price).optional();
  const access = { trust_project: z.boolean().optional(), inherit_env: z.boolean().optional() };
  const agent = table({ id, name: text.optional(), command, ...program, ...access, prices });
  const builtInAgent = table({ env: variables, ...access, prices }).optional();
  const endpoint = table({
    id,
    base_url: expanded.pipe(webAddress),
    api_key: expanded.optional(),
    headers: variables,
    model: text.optional(),
    context_tokens: count.optional(),
    prices,
  });
  const server = table({
    command: command.optional(),
    ...program,
    url: expanded.pipe(webAddress).optional(),
    headers: variables,
  }).transform(({ command, url, headers, ...rest }, context) => {
    const [unused] = Object.keys(url ? rest : { ...(headers && { headers }) });
    if (unused && !command !== !url) {
      context.addIssue({ code: "custom", path: [unused], message: `it does not go with a ${url ? "url" : "command"}` });
    }
    if (command && !url) return { command, ...rest };
    if (url && !command) return { url, headers };
    context.addIssue({ code: "custom", message: "it needs either a command or a url" });
    return z.NEVER;
  });

  return table({
    model: text.optional(),
    instructions: text.optional(),
    max_steps: count.optional(),
    allow_unenforced: z.array(id).optional(),
    read_only_commands: z.boolean().default(true),
    agents: table(Object.fromEntries(agentIds().map((each) => [each, builtInAgent]))).prefault({}),
    acp: table({ agents: z.array(agent).default([]) }).prefault({}),
    endpoints: z.array(endpoint).default([]),
    mcp: table({ servers: z.record(z.string(), server).default({}) }).prefault({}),
    policy: z.array(rule).default([]),
    sandbox: table({ allow_write: plainPaths, deny_read: plainPaths }).optional(),
    teams: z.array(team).default([]),
    governance: governance.optional(),
    knowledge: table({
      folders: z
        .array(path)
        .default([])
        .transform((paths) => [...new Set(paths)]),
      embedder: text.regex(/.\/./, 'it must be "provider/model"').optional(),
      memory: reference.optional(),
      passages: count.max(200, "it is over 200").optional(),
    }).optional(),
    projects: z.array(table({ name: text.optional(), path })).default([]),
  }).superRefine(checkIds);
}

export function agentIds(): string[] {
  return agentProviders().map(({ id }) => id);
}

type Reference = z.output<typeof reference>;

interface Named {
  model?: string;
  allow_unenforced?: string[];
  agents: Record<string, unknown>;
  acp: { agents: { id: string }[] };
  endpoints: { id: string }[];
  teams: { id: string; planner: Reference; roles?: Record<string, { model: Reference }> }[];
  knowledge?: { embedder?: string; memory?: Reference };
  governance?: { models?: string[] };
}

/** Each id is given once, and each model reference starts with one that exists. */
function checkIds(named: Named, context: z.RefinementCtx): void {
  const { model, allow_unenforced, agents, acp, endpoints, teams, knowledge, governance } = named;
  const refuse = (path: PropertyKey[], message: string): void => context.addIssue({ code: "custom", path, message });
  const taken = new Set<string>();
  for (const [key, entries] of Object.entries({ "acp.agents": acp.agents, endpoints, teams })) {
    for (const [index, { id }] of entries.entries()) {
      if (taken.has(id)) refuse([...key.split("."), index, "id"], "another entry has this id");
      if (Object.hasOwn(agents, id)) refuse(["agents", id], `an entry of ${key} replaces this agent, so set it there`);
      taken.add(id);
    }
  }
  const ids = new Set([...taken, ...agentIds(), ...MODEL_APIS, TOUR_ID]);
  function check(path: PropertyKey[], references: Reference = []): void {
    const unknown = [references]
      .flat()
      .map(providerOf)
      .find((id) => !ids.has(id));
    if (unknown !== undefined) refuse(path, `no provider has the id "${unknown}". There are ${[...ids].join(", ")}`);
  }
  check(["model"], model);
  check(["allow_unenforced"], allow_unenforced);
  for (const [index, { planner, roles = {} }] of teams.entries()) {
    check(["teams", index, "planner"], planner);
    for (const [name, role] of Object.entries(roles)) check(["teams", index, "roles", name, "model"], role.model);
  }
  const agentsAndTeams = [...agentIds(), ...[...acp.agents, ...teams].map(({ id }) => id)];
  const isAgent = (id: string): boolean => agentsAndTeams.includes(id) && !endpoints.some((each) => each.id === id);
  for (const key of ["embedder", "memory"] as const) {
    const [path, references] = [["knowledge", key], [knowledge?.[key] ?? []].flat()];
    check(path, references);
    if (references.map(providerOf).some(isAgent)) refuse(path, "it must be a model, not an agent or a team");
  }
  // Indexing belongs to no turn, so governance would not see the documents go there.
  if (knowledge?.embedder && governance?.models && !allowsModel(governance.models, knowledge.embedder))
    refuse(["knowledge", "embedder"], "it is not among the models of [governance]");
}

export type Config = z.output<ReturnType<typeof configSchema>>;
