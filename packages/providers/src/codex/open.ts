import { createHash } from "node:crypto";
import { isTurnwiseError, type JsonObject, TurnwiseError } from "@turnwise/transcript";
import type { AgentHost, AgentSession, OpenOptions } from "@turnwise/transcript/provider";
import { confinedOptions } from "../agent/confined/index.ts";
import { type AgentOptions, checkDirectory, sessionLost } from "../agent/index.ts";
import type { Pool } from "../agent/pool.ts";
import { confinedSetup } from "./confined.ts";
import { guardThread } from "./guard.ts";
import { developerMessage, offeredName } from "./history.ts";
import type { CodexLimits } from "./limits.ts";
import { enterProject } from "./project.ts";
import { type Config, program } from "./protocol.ts";
import type { AppServer } from "./server.ts";
import { CodexSession, type SessionState } from "./session.ts";
import { gate, type Sandbox, threadSettings, turnSettings } from "./settings.ts";

interface Opened {
  thread: { id: string; path?: string | null };
  model: string;
  approvalPolicy: unknown;
  approvalsReviewer?: unknown;
}

/** Starts or resumes a thread, checks that it is behind the gate, and gives it its history. */
export async function openSession(
  pool: Pool<AppServer>,
  { sandbox, limits, ...agent }: AgentOptions & { sandbox?: Sandbox; limits: CodexLimits },
  options: OpenOptions,
  host: AgentHost,
): Promise<AgentSession> {
  const { cwd, resume, instructions = "", signal } = options;
  await checkDirectory(cwd);
  const confined = await confinedOptions(program, agent, options.launcher, confinedSetup);
  const { lease, project } = await enterProject(pool, confined, options, host);
  const { config, layers } = project;
  const server = lease.value;
  let session: CodexSession | undefined;
  try {
    const settings = threadSettings(cwd, project, await guardThread(server, host, cwd, layers));
    const opened = await (resume
      ? resumeThread(server, settings, resume.sessionId)
      : startThread(server, settings, options, config));
    const state: SessionState = { version: 1, instructions: createHash("sha256").update(instructions).digest("hex") };
    session = new CodexSession(lease, host, {
      threadId: opened.thread.id,
      isResumed: resume !== undefined,
      path: opened.thread.path,
      state,
      limits,
      cwd,
      mcpServers: Object.keys(config.mcp_servers ?? {}),
      tools: new Map(options.tools.map(({ name }) => [offeredName(name), name])),
      settings: turnSettings(config, options.launcher ? insideOurs(sandbox) : sandbox),
      defaults: { model: config.model ?? opened.model, effort: config.model_reasoning_effort ?? null },
    });
    signal.throwIfAborted();
    checkGate(opened);
    if (resume && (resume.state as SessionState | undefined)?.instructions !== state.instructions) {
      // A resumed thread ignores `developerInstructions`.
      const text = `The host's earlier instructions no longer apply.${instructions && ` These replace them:\n\n${instructions}`}`;
      await server.request("thread/inject_items", { threadId: session.id, items: [developerMessage(text)] });
    }
    await session.append(options.history);
    return session;
  } catch (error) {
    await (session ? session.close() : lease.release());
    throw error;
  }
}

/** Codex's own sandbox cannot start inside ours, which takes its place. */
function insideOurs(wanted: Sandbox | undefined): Sandbox {
  if (wanted !== "read-only") return "danger-full-access";
  throw new TurnwiseError({
    code: "sandbox-unavailable",
    problem: "Codex's own read-only sandbox cannot run inside the orchestrator's.",
    remedy: "Leave out Codex's `sandbox`, and deny writes in the policy or send with `readOnly: true`.",
  });
}

function startThread(
  server: AppServer,
  settings: JsonObject,
  { model, instructions, tools }: OpenOptions,
  config: Config,
): Promise<Opened> {
  const dynamicTools = tools.map(
    ({ name, description, inputSchema }): JsonObject => ({
      type: "function",
      name: offeredName(name),
      description,
      inputSchema,
    }),
  );
  // Ours would otherwise replace the user's own.
  const developerInstructions = [config.developer_instructions, instructions].filter(Boolean).join("\n\n") || undefined;
  // Without raw events, Codex tells what a model call used only once the actions that it called have ended.
  return server.request("thread/start", {
    ...settings,
    model,
    developerInstructions,
    dynamicTools,
    experimentalRawEvents: true,
  });
}

async function resumeThread(server: AppServer, settings: JsonObject, threadId: string): Promise<Opened> {
  try {
    return await server.request("thread/resume", { ...settings, threadId, excludeTurns: true });
  } catch (cause) {
    // It was deleted, never saved, or is open in another process.
    if (!isTurnwiseError(cause, "bad-request")) throw cause;
    throw sessionLost(`Codex cannot resume the session ${threadId}.`, cause);
  }
}

/** An administrator's requirements, or a later version, may overrule what we asked for. */
function checkGate({ approvalPolicy, approvalsReviewer = gate.approvalsReviewer }: Opened): void {
  if (approvalPolicy === gate.approvalPolicy && approvalsReviewer === gate.approvalsReviewer) return;
  throw new TurnwiseError({
    code: "policy-not-enforced",
    problem: `Codex would not ask us before acting: its policy is ${JSON.stringify(approvalPolicy)} and its reviewer ${JSON.stringify(approvalsReviewer)}.`,
    remedy: "Allow the approval policy `untrusted` in its managed requirements, or install the tested version.",
  });
}
