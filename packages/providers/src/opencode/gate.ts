/**
 * OpenCode's permission rules cannot carry a policy: a project's config outranks ours, sub-agents drop a session's
 * rules, and a shell line such as `> file` never asks. So a plugin puts every call to the host before it runs.
 */
import { randomBytes } from "node:crypto";
import { mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";
import type { AgentHost } from "@turnwise/transcript/provider";
import { type Environment, replacedText } from "../agent/index.ts";
import { bypassProxy, listenOnLoopback } from "../agent/loopback/server.ts";
import { isObject, listOf, textOf } from "../http/json.ts";
import { harmlessTools, intentOf, kindOf } from "./tools.ts";

export interface GateCall {
  sessionId: string;
  callId: string;
  tool: string;
  input: unknown;
}

export type Decision = Awaited<ReturnType<AgentHost["authorize"]>>;

export interface Gate {
  /** For OpenCode's process: it loads the plugin and sets the password. */
  env: Environment;
  /** The `Authorization` header for OpenCode's API. */
  authorization: string;
  /** Private to this process, and removed on close. */
  folder: string;
  /** Throws unless the plugin has reported in from this directory. */
  check(cwd: string): Promise<void>;
  close(): Promise<void>;
}

export const outsideTurn: Decision = { decision: "deny", reason: "No turn is running in this session." };

/** Any failure in `tool.execute.before`, an unreachable host included, stops the call. */
const plugin = `
const call = async (message) => {
  const headers = { authorization: settings.authorization };
  const response = await fetch(settings.url, { method: "POST", headers, body: JSON.stringify(message) });
  return response.json();
};
if (settings.exitWithStdin) process.stdin.on("end", () => process.kill(process.pid, "SIGTERM")).resume();

export const TurnwiseGate = async ({ directory }) => {
  await call({ loadedIn: directory });
  return {
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const { decision, reason, input } = await call({ tool, sessionId: sessionID, callId: callID, input: args });
      if (decision !== "allow") throw new Error(reason ?? "The call was denied.");
      if (input === undefined) return;
      for (const key of Object.keys(args)) delete args[key];
      Object.assign(args, input);
    },
    "shell.env": async (_input, { env }) => void Object.assign(env, settings.shellEnv),
  };
};
`;

/** `exitWithStdin` ends a server whose host has died. Over ACP, stdin is not the plugin's to read. */
export async function openGate(
  userEnv: Environment,
  decide: (call: GateCall, signal: AbortSignal) => Promise<Decision>,
  { exitWithStdin }: { exitWithStdin: boolean },
): Promise<Gate> {
  const userConfig = await parseConfig(userEnv.OPENCODE_CONFIG_CONTENT);
  const guarded = new Set<string>();
  const loopback = await listenOnLoopback(async (message, signal) => {
    if (typeof message.loadedIn === "string") return guarded.add(await realpath(message.loadedIn)) && {};
    const { sessionId, callId, tool, input } = message;
    if (harmlessTools.has(textOf(tool))) return { decision: "allow" };
    const call = { sessionId: textOf(sessionId), callId: textOf(callId), tool: textOf(tool), input };
    return decide(call, signal).catch((error) => ({ decision: "deny", reason: messageOf(error) }));
  });
  let folder = "";
  const close = async (): Promise<void> => {
    await Promise.all([loopback.close(), folder && rm(folder, { recursive: true, force: true, maxRetries: 3 })]);
  };
  try {
    folder = await mkdtemp(join(tmpdir(), "turnwise-opencode-"));
    // Commands get neither the password, nor a config that would load this plugin into another OpenCode.
    const shellEnv = { OPENCODE_SERVER_PASSWORD: "", OPENCODE_CONFIG_CONTENT: userEnv.OPENCODE_CONFIG_CONTENT ?? "" };
    const settings = { url: loopback.url, authorization: loopback.authorization, shellEnv, exitWithStdin };
    await writeFile(join(folder, "gate.mjs"), `const settings = ${JSON.stringify(settings)};${plugin}`);
  } catch (error) {
    await close();
    throw error;
  }

  const password = randomBytes(32).toString("base64url");
  // Last in the list, it sees a call as the user's own plugins have left it.
  const plugins = [...listOf(userConfig.plugin), pathToFileURL(join(folder, "gate.mjs")).href];
  return {
    env: {
      ...bypassProxy(userEnv),
      OPENCODE_SERVER_USERNAME: "opencode",
      OPENCODE_SERVER_PASSWORD: password,
      OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...userConfig, plugin: plugins }),
    },
    authorization: `Basic ${btoa(`opencode:${password}`)}`,
    folder,
    async check(cwd) {
      if (guarded.has(await realpath(cwd))) return;
      const problem = "OpenCode did not load the plugin that puts its actions to the policy, so it was not prompted.";
      const remedy = "Unset OPENCODE_PURE and leave out `--pure`, or install a version that Turnwise has tested.";
      throw new TurnwiseError({ code: "policy-not-enforced", problem, remedy });
    },
    close,
  };
}

/** By default OpenCode asks before it reads these, and the gate takes the place of its asking. */
const holdsSecrets = /\.env(\.(?!example$)[^\\/]*)?$/i;

/** Puts one of OpenCode's own calls to the host. It throws if the call's input makes no sense. */
export function authorizeCall(
  host: AgentHost,
  { tool, input }: GateCall,
  { cwd, ...request }: { cwd: string; id: string; parents?: string[]; signal: AbortSignal },
): Promise<Decision> {
  const describe = (value: unknown): ReturnType<typeof intentOf> => intentOf(tool, value, cwd, replacedText);
  const intent = describe(input);
  const needsApproval = tool === "read" && intent.actions.some(({ target = "" }) => holdsSecrets.test(target));
  return host.authorize({ ...request, kind: kindOf(tool), name: tool, input, intent, needsApproval, describe });
}

async function parseConfig(text: string | undefined): Promise<JsonObject> {
  if (!text?.trim()) return {};
  const { parse } = await import("jsonc-parser");
  const errors: Parameters<typeof parse>[1] = [];
  const config: unknown = parse(text.trim(), errors, { allowTrailingComma: true });
  if (errors.length === 0 && isObject(config)) return config;
  const problem = "OPENCODE_CONFIG_CONTENT is not a JSON object.";
  throw new TurnwiseError({ code: "invalid-config", problem, remedy: "Correct the variable, or unset it." });
}

/** Calls and events travel on different connections. This gives the event that announces a call time to arrive. */
export async function eventually<Value>(find: () => Value | undefined): Promise<Value | undefined> {
  for (let waitMs = 1; waitMs < 4000 && find() === undefined; waitMs *= 2)
    await sleep(waitMs, undefined, { ref: false });
  return find();
}
