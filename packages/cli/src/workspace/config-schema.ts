/** What `turnwise.toml` may hold. Keys are in snake case, and are also recognized in any other case or separator. */
import { homedir } from "node:os";
import { resolve } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { messageOf } from "@turnwise/transcript";
import { z } from "zod";
import type { Environment } from "../environment.ts";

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
const webAddress = z.url({ protocol: /^https?$/, error: "it must be an address that starts with http:// or https://" });

const rule = table({
  effect: oneOf("read", "write", "command", "network", "tool").optional(),
  tool: text.optional(),
  match: text.optional(),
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
  const path = text.pipe(expanded).transform((value) => resolve(folder, value));
  const variables = z.record(z.string(), expanded).optional();
  const command = text
    .pipe(expanded)
    .transform((value) => (/^\.\.?[/\\]/.test(value) ? resolve(folder, value) : value));
  const program = { args: z.array(expanded).optional(), env: variables, cwd: path.optional() };

  const agent = table({ id, name: text.optional(), command, ...program });
  const endpoint = table({
    id,
    base_url: expanded.pipe(webAddress),
    api_key: expanded.optional(),
    model: text.optional(),
    context_tokens: count.optional(),
  });
  const server = table({
    command: command.optional(),
    ...program,
    url: expanded.pipe(webAddress).optional(),
    headers: variables,
  }).transform(({ command, url, headers, ...rest }, context) => {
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
    acp: table({ agents: z.array(agent).default([]) }).prefault({}),
    endpoints: z.array(endpoint).default([]),
    mcp: table({ servers: z.record(z.string(), server).default({}) }).prefault({}),
    policy: z.array(rule).default([]),
    teams: z.array(team).default([]),
    projects: z.array(table({ name: text.optional(), path })).default([]),
  }).superRefine(({ acp, endpoints, teams }, context) => {
    const taken = new Set<string>();
    for (const [key, entries] of Object.entries({ "acp.agents": acp.agents, endpoints, teams })) {
      for (const [index, entry] of entries.entries()) {
        const path = [...key.split("."), index, "id"];
        if (taken.has(entry.id)) context.addIssue({ code: "custom", path, message: "another entry has this id" });
        taken.add(entry.id);
      }
    }
  });
}

export type Config = z.output<ReturnType<typeof configSchema>>;
