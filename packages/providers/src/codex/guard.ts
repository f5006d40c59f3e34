/** Decides which hooks run in a thread: ours, and none that could answer in the gate's place. */
import { readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import type { AgentHost } from "@turnwise/transcript/provider";
import { commands, serverName, timeoutSeconds } from "./hooks.ts";
import type { Layer } from "./protocol.ts";
import type { AppServer } from "./server.ts";

export interface Guard {
  /** For the thread's `config`. */
  config: JsonObject;
  servers?: JsonObject;
}

interface Hook {
  key: string;
  eventName: string;
  matcher?: string | null;
  server?: string;
  source: string;
  sourcePath: string;
  currentHash: string;
  enabled: boolean;
  trustStatus: string;
}

/** Throws `policy-not-enforced` where there are rules and the hook would not run. */
export async function guardThread(server: AppServer, host: AgentHost, cwd: string, layers: Layer[]): Promise<Guard> {
  const rules = await findRules(server.home, layers);
  type Listed = { data?: { hooks: Hook[] }[] };
  const listed = await server.request<Listed>("hooks/list", { cwds: [cwd] }).catch(() => undefined);
  const hooks = listed?.data?.[0]?.hooks ?? [];
  const ours = hooks.filter((hook) => hook.server === serverName && hook.source === "sessionFlags");
  if (ours.length === 0) {
    if (!rules) return { config: { "features.view_image": false } };
    const problem = `Codex's hooks are off, so it would run unasked what the rules in ${rules} allow.`;
    const remedy = "Turn `features.hooks` on in its configuration, or remove those rules.";
    throw new TurnwiseError({ code: "policy-not-enforced", problem, remedy });
  }

  const state: JsonObject = {};
  for (const { key, matcher, currentHash } of ours) {
    // Without rules Codex asks about every command, and its request also names the shell.
    if (rules || matcher !== commands) state[key] = { enabled: true, trusted_hash: currentHash };
  }
  for (const { key, eventName, enabled, trustStatus, sourcePath } of hooks) {
    if (eventName !== "permissionRequest" || !enabled || trustStatus !== "trusted") continue;
    state[key] = { enabled: false };
    const message = `Codex's PermissionRequest hook in ${sourcePath} is off in this session, because it could approve in the policy's place.`;
    host.emit({ type: "notice", code: "setting-ignored", level: "warning", message });
  }
  const { url, authorization } = await server.hookEndpoint();
  const endpoint = {
    url: await server.process.expose(url),
    http_headers: { Authorization: authorization },
    required: true,
    tool_timeout_sec: timeoutSeconds,
  };
  return { config: { "hooks.state": state }, servers: { [serverName]: endpoint } };
}

async function findRules(home: string, layers: Layer[]): Promise<string | undefined> {
  const active = layers.filter(({ disabledReason }) => !disabledReason);
  const folders = active.flatMap(({ name }) => name.dotCodexFolder ?? (name.file ? dirname(name.file) : []));
  for (const folder of new Set([home, ...folders].map((each) => join(each, "rules")))) {
    if ((await readdir(folder).catch(() => [])).some((name) => name.endsWith(".rules"))) return folder;
  }
  return undefined;
}
