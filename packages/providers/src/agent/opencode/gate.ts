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
import type { Needs } from "@turnwise/transcript/sandbox";
import { isObject, listOf, objectOf, textOf } from "../../http/json.ts";
import { bypassProxy, listenOnLoopback } from "../loopback/server.ts";
import type { Environment } from "../options.ts";
import { type Decision, type GateCall, type Guard, outsideTurn } from "./guard.ts";
import { plugin as firstSource } from "./plugin.ts";
import { harmlessTools } from "./tools.ts";

/** The running prompt that a session belongs to. */
export interface Supervisor {
  readonly guard: Guard;
  /** Aborts when the prompt is over, or cancelled. */
  readonly signal: AbortSignal;
  decide(call: GateCall, hungUp: AbortSignal): Promise<Decision>;
  /** The host has screened the results of these itself. */
  isHostTool(name: string): boolean;
  /** Answers version 2's plugin before a model call. */
  prepare?(sessionId: string, request: JsonObject): Promise<object>;
  /** Hears from Kilo's plugin how a model call ended. */
  noteFinish?(messageId: string, isCut: boolean): void;
  /** What the names of the host tools that a session must have begin with, if it has any. */
  toolPrefixOf?(sessionId: string): string | undefined;
}

/** The plugin for one major version, and how that loads it. */
export interface GatePlugin {
  file: string;
  source: string;
  /** What to lay over the user's inline config, for a plugin that is in `folder`. */
  configure(config: JsonObject, folder: string): JsonObject;
  /** Variables that would undo the gate's own. */
  unset?: readonly string[];
}

const firstPlugin: GatePlugin = {
  file: "gate.mjs",
  source: firstSource,
  configure: (config, folder) => ({
    // Last in the list, it sees a call as the user's own plugins have left it.
    plugin: [...listOf(config.plugin), pathToFileURL(join(folder, "gate.mjs")).href],
    // Snapshots copy the project's files to a store that all sessions share.
    snapshot: false,
  }),
};

export type FindSupervisor = (sessionId: string) => Promise<Supervisor | undefined>;

export interface Gate {
  /** For OpenCode's process: it loads the plugin and sets the password. */
  env: Environment;
  /** The `Authorization` header for OpenCode's API. */
  authorization: string;
  /** Private to this process, and removed on close. Start OpenCode here, where no project's files are. */
  folder: string;
  /** What the plugin needs in a sandbox. */
  needs: Needs;
  /** Throws unless the plugin has reported in from this directory. */
  check(cwd: string): Promise<void>;
  close(): Promise<void>;
}

/** `trusted` says whether the process may load projects' configuration. `shellEnv` is set for its commands. */
export async function openGate(
  userEnv: Environment,
  find: FindSupervisor,
  {
    trusted,
    shellEnv: forCommands,
    plugin = firstPlugin,
  }: { trusted: boolean; shellEnv?: Environment; plugin?: GatePlugin | undefined },
): Promise<Gate> {
  const userConfig = await parseConfig(userEnv, "OPENCODE_CONFIG_CONTENT");
  const userRules = await parseConfig(userEnv, "OPENCODE_PERMISSION");
  const guarded = new Set<string>();
  const loopback = await listenOnLoopback(async (message, signal) => {
    if (message.hook === "loaded") return guarded.add(await realpath(textOf(message.directory))) && {};
    return answer(message, find, signal).catch((error) => ({ refusal: messageOf(error) }));
  });
  const password = randomBytes(32).toString("base64url");
  const authorization = `Basic ${btoa(`opencode:${password}`)}`;
  const switches = {
    // Its fetch follows redirects past the gate. The host's `web_fetch` takes its place.
    OPENCODE_PERMISSION: JSON.stringify({ ...userRules, webfetch: "deny" }),
    // Each of these would keep text where erasing a session cannot reach it.
    OPENCODE_DISABLE_SHARE: "1",
    OPENCODE_LOG_LEVEL: userEnv.OPENCODE_LOG_LEVEL ?? "ERROR",
    ...(!trusted && { OPENCODE_DISABLE_PROJECT_CONFIG: "1" }),
  };
  let folder = "";
  const close = async (): Promise<void> => {
    await Promise.all([loopback.close(), folder && rm(folder, { recursive: true, force: true, maxRetries: 3 })]);
  };
  try {
    folder = await mkdtemp(join(tmpdir(), "turnwise-opencode-"));
    // Commands get neither the password, nor a config that would load this plugin into another OpenCode.
    const shellEnv = forCommands ?? {
      OPENCODE_SERVER_PASSWORD: "",
      OPENCODE_CONFIG_CONTENT: userEnv.OPENCODE_CONFIG_CONTENT ?? "",
    };
    const settings = { url: loopback.url, authorization: loopback.authorization, ownApi: authorization, shellEnv };
    await writeFile(join(folder, "settings.json"), JSON.stringify(settings), { mode: 0o600 });
    await writeFile(join(folder, plugin.file), plugin.source, { mode: 0o600 });
  } catch (error) {
    await close();
    throw error;
  }

  const config = {
    ...userConfig,
    ...plugin.configure(userConfig, folder),
    // These run the project's own programs and config files.
    ...(!trusted && { lsp: false, formatter: false }),
  };
  return {
    env: {
      ...bypassProxy(userEnv),
      ...switches,
      ...Object.fromEntries((plugin.unset ?? []).map((name) => [name, undefined])),
      OPENCODE_SERVER_USERNAME: "opencode",
      OPENCODE_SERVER_PASSWORD: password,
      OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
    },
    authorization,
    folder,
    needs: { read: [folder], services: [{ url: loopback.url }] },
    async check(cwd) {
      if (guarded.has(await realpath(cwd))) return;
      const problem = "OpenCode did not load the plugin that puts its actions to the policy, so it was not prompted.";
      const remedy = "Unset OPENCODE_PURE and leave out `--pure`, or install a version that Turnwise has tested.";
      throw new TurnwiseError({ code: "policy-not-enforced", problem, remedy });
    },
    close,
  };
}

/** Answers one of the plugin's hooks. */
async function answer(message: JsonObject, find: FindSupervisor, hungUp: AbortSignal): Promise<object> {
  const [sessionId, callId, tool] = [textOf(message.sessionId), textOf(message.callId), textOf(message.tool)];
  const { hook, input } = message;
  if (hook === "call" && harmlessTools.has(tool)) return {};
  const supervisor = await find(sessionId);
  if (!supervisor) return { refusal: outsideTurn.reason };
  const { guard, signal } = supervisor;
  if (hook === "prompt") return { toolPrefix: supervisor.toolPrefixOf?.(sessionId) };
  if (hook === "finish") return supervisor.noteFinish?.(textOf(message.messageId), message.isCut === true) ?? {};
  if (hook === "request" && supervisor.prepare) return supervisor.prepare(sessionId, message);
  if (hook === "system") return { system: await guard.instruct(textOf(message.system), signal) };
  if (hook === "result") {
    if (supervisor.isHostTool(tool)) return {};
    const result = { text: textOf(message.text), files: listOf(message.files), metadata: objectOf(message.metadata) };
    return { result: await guard.screen({ tool, input }, result, signal) };
  }
  const verdict = await supervisor.decide({ sessionId, callId, tool, input }, hungUp);
  return verdict.decision === "allow"
    ? { input: verdict.input }
    : { refusal: verdict.reason ?? "The call was denied." };
}

async function parseConfig(env: Environment, variable: string): Promise<JsonObject> {
  const text = env[variable];
  if (!text?.trim()) return {};
  const { parse } = await import("jsonc-parser");
  const errors: Parameters<typeof parse>[1] = [];
  const config: unknown = parse(text.trim(), errors, { allowTrailingComma: true });
  if (errors.length === 0 && isObject(config)) return config;
  const problem = `${variable} is not a JSON object.`;
  throw new TurnwiseError({ code: "invalid-config", problem, remedy: "Correct the variable, or unset it." });
}

/** Calls and events travel on different connections. This gives the event that announces a call time to arrive. */
export async function eventually<Value>(find: () => Value | undefined): Promise<Value | undefined> {
  for (let waitMs = 1; waitMs < 4000 && find() === undefined; waitMs *= 2)
    await sleep(waitMs, undefined, { ref: false });
  return find();
}
