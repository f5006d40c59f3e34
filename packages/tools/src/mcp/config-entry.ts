import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, resolve, sep } from "node:path";
import { parseEnv } from "node:util";
import { z } from "zod";
import { decode } from "../fs/encoding.ts";
import type { MCPCommand, MCPRemote } from "./targets.ts";

/** What the variables in a config file stand for, and whether its project is trusted. */
export interface MCPConfigOptions {
  /** The project: where servers start, and `${workspaceFolder}`. By default the file's project, or the current folder. */
  cwd?: string;
  home?: string;
  /** For `${NAME}` and `${env:NAME}`. By default, the process's own. */
  env?: Record<string, string | undefined>;
  /** For VS Code's `${input:id}`. */
  inputs?: Record<string, string>;
  /** Lets the servers in a project's own file be connected. By default only those that the user approved in Claude Code. */
  trustProject?: boolean;
}

const Scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const Values = z.record(z.string(), Scalar.nullable()).nullish();
const Flag = z.union([z.boolean(), z.stringbool()]).nullish();
const Text = z.string().trim().nullish();

/** Keyed in lower case. */
const Entry = z.object({
  type: Text,
  transport: Text.catch(undefined),
  disabled: Flag,
  enabled: Flag,
  command: Text,
  args: z.array(Scalar).nullish(),
  env: Values,
  envfile: Text,
  cwd: Text,
  url: Text,
  serverurl: Text,
  httpurl: Text,
  headers: Values,
  oauth: z.object({ clientId: Text, callbackPort: z.int().optional() }).optional().catch(undefined),
});

/** Whether an entry, which need not be whole, says that its server is switched off. */
export function isSwitchedOff(raw: unknown): boolean {
  const { data } = Entry.pick({ disabled: true, enabled: true }).safeParse(withLowerCaseKeys(raw));
  return data?.disabled === true || data?.enabled === false;
}

function withLowerCaseKeys(raw: unknown): object {
  return Object.fromEntries(Object.entries(raw ?? {}).map(([key, value]) => [key.toLowerCase(), value]));
}

/** Gives nothing for a server that is switched off. What it throws is a clause that says what is wrong. */
export async function serverOf(
  raw: unknown,
  options: MCPConfigOptions & { cwd: string },
): Promise<MCPCommand | MCPRemote | undefined> {
  if (typeof raw !== "object" || raw === null) throw new Error("its entry is not an object");
  if (isSwitchedOff(raw)) return undefined;
  const parsed = Entry.safeParse(withLowerCaseKeys(raw));
  if (!parsed.success) throw new Error(`its "${parsed.error.issues[0]?.path.join(".")}" has the wrong type`);
  const entry = parsed.data;

  const fill = (text: string): string => expand(text, options);
  const fillValues = (values: z.infer<typeof Values>): Record<string, string> =>
    Object.fromEntries(
      Object.entries(values ?? {}).flatMap(([key, value]) => (value === null ? [] : [[key, fill(value)]])),
    );
  const kind = (entry.type ?? entry.transport)?.toLowerCase();
  const url = entry.url || entry.serverurl || entry.httpurl;

  if (entry.command && (!url || !kind || kind === "stdio")) {
    const fromFile = entry.envfile ? await readEnvFile(resolve(options.cwd, fill(entry.envfile))) : {};
    return {
      command: fill(entry.command),
      args: (entry.args ?? []).map(fill),
      env: { ...fromFile, ...fillValues(entry.env) },
      cwd: resolve(options.cwd, fill(entry.cwd ?? ".")),
    };
  }
  if (!url) throw new Error('it has neither a "command" nor a "url"');
  if (!/^https?:\/\//i.test(fill(url))) throw new Error("its URL does not start with http:// or https://");
  const { clientId, callbackPort } = entry.oauth ?? {};
  const oauth = {
    ...(clientId && { clientId: fill(clientId) }),
    ...(callbackPort && { redirectUrl: `http://localhost:${callbackPort}/callback` }),
  };
  return {
    url: fill(url),
    headers: fillValues(entry.headers),
    ...(kind === "sse" && { transport: "sse" }),
    ...(entry.oauth && { oauth }),
  };
}

/** A variable with no value is an error: an empty token or path would fail later, and less clearly. */
function expand(
  text: string,
  { cwd, home = homedir(), env = process.env, inputs = {} }: MCPConfigOptions & { cwd: string },
): string {
  const known = new Map(
    Object.entries({
      workspaceFolder: cwd,
      workspaceFolderBasename: basename(cwd),
      userHome: home,
      pathSeparator: sep,
      "/": sep,
    }),
  );
  const pattern = /^~(?=[/\\]|$)|\$\{(?:(env|input):)?([\w./-]+?)(?::-([^}]*))?\}/g;
  return text.replace(pattern, (match, source: string | undefined, name: string, fallback: string | undefined) => {
    if (match === "~") return home;
    const value = source === "input" ? inputs[name] : ((source ? undefined : known.get(name)) ?? env[name]);
    const filled = value || (fallback ?? value);
    if (filled !== undefined) return filled;
    throw new Error(
      source === "input" ? `it needs a value for the input "${name}"` : `the variable ${name} is not set`,
    );
  });
}

async function readEnvFile(path: string): Promise<Record<string, string>> {
  const bytes = await readFile(path).catch(() => Promise.reject(new Error(`its envFile ${path} cannot be read`)));
  return parseEnv(decode(bytes)) as Record<string, string>;
}
