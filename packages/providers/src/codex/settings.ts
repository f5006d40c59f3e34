/** The settings that put a Codex thread behind the gate, and keep the rest of the user's configuration. */
import type { JsonObject } from "@turnwise/transcript";
import type { Guard } from "./guard.ts";
import type { Project } from "./project.ts";
import type { Config } from "./protocol.ts";

export type Sandbox = "read-only" | "workspace-write" | "danger-full-access";

/** The only policy that asks about every command and patch, put to us and not to Codex's own reviewer. */
export const gate = { approvalPolicy: "untrusted", approvalsReviewer: "user" } as const;

/** For `thread/start` and `thread/resume`. */
export function threadSettings(cwd: string, { config, layers, loadsInstructions }: Project, guard: Guard): JsonObject {
  // Our table is merged with those in files, but replaces the one from the command line.
  const fromArgs = layers.find(({ name }) => name.type === "sessionFlags")?.config?.mcp_servers;
  const servers = Object.entries(config.mcp_servers ?? {}).map(([name, server]) => {
    const tools = Object.keys(server.tools ?? {}).map((tool) => [tool, { approval_mode: "prompt" }]);
    return [name, { ...fromArgs?.[name], default_tools_approval_mode: "prompt", tools: Object.fromEntries(tools) }];
  });
  return {
    ...gate,
    cwd,
    // A thread that starts with a wider sandbox makes Codex mark the folder as trusted in the user's `config.toml`.
    // Widening it with each turn does not.
    sandbox: "read-only",
    config: {
      // What is typed into an approved terminal would run unasked.
      "features.unified_exec_tty": false,
      // Steering would throw away the half-streamed answer.
      "features.instant_interrupt": false,
      "features.unbounded_connection_retries": false,
      "tools.update_plan.enabled": true,
      // A project's skills load without trust, and may name MCP servers for Codex to install.
      "features.skill_mcp_dependency_install": false,
      ...(!loadsInstructions && { project_doc_max_bytes: 0 }),
      mcp_servers: { ...Object.fromEntries(servers), ...guard.servers },
      ...guard.config,
    },
  };
}

/** For each `turn/start`. */
export function turnSettings(config: Config, sandbox: Sandbox | undefined): JsonObject {
  return { ...gate, ...confinement(config, sandbox), summary: config.model_reasoning_summary ?? "auto" };
}

function confinement(config: Config, sandbox: Sandbox | undefined): JsonObject {
  if (!sandbox && config.default_permissions) return { permissions: config.default_permissions };
  // In Codex's own default, `read-only`, an approved write succeeds or fails by how long it takes.
  const mode = sandbox ?? config.sandbox_mode ?? "workspace-write";
  if (mode === "danger-full-access") return { sandboxPolicy: { type: "dangerFullAccess" } };
  if (mode !== "workspace-write") return { sandboxPolicy: { type: "readOnly" } };
  const details = config.sandbox_workspace_write;
  return {
    sandboxPolicy: {
      type: "workspaceWrite",
      writableRoots: details?.writable_roots,
      networkAccess: details?.network_access,
      excludeTmpdirEnvVar: details?.exclude_tmpdir_env_var,
      excludeSlashTmp: details?.exclude_slash_tmp,
    },
  };
}
