/** Connects the host's sandbox to a turn's policy. */
import { admit, type CallPort, type Policy } from "@turnwise/tools/gate";
import type { Action } from "@turnwise/transcript";
import type { Confinement, FileRules, Launcher } from "@turnwise/transcript/sandbox";
import { shortId } from "../ids.ts";
import type { Scope } from "../log/scope.ts";
import type { ActiveTurn } from "./active-turn.ts";
import { sandboxFor } from "./auto.ts";

/** Each turn's decisions on connections, so that it decides only once for each host and port. */
const decisions = new WeakMap<object, Map<string, Promise<boolean>>>();

/**
 * The launcher that starts programs in the sandbox, or `undefined` if there is no sandbox. `link` handles a program's
 * connection requests and notices, which may still come after this turn has ended.
 */
export function launcherFor(
  { services, info, port, options }: ActiveTurn,
  policy: Policy,
  link: Pick<Confinement, "mayConnect" | "notice">,
): Launcher | undefined {
  const { conversationId, turnId, cwd, owner, actor, context } = info;
  const call = { conversationId, turnId, cwd, owner, actor, context };
  const { workdir, cwd: project } = port.conversation;
  async function files(folders: Parameters<Confinement["files"]>[0]): Promise<FileRules> {
    if (!workdir || !project) return policy.confinedFiles(call, folders);
    // What is hidden in an isolated folder is also hidden in the project that it was copied from.
    const own = await policy.isolatedFrom(project).confinedFiles(call, folders);
    const { hidden } = await policy.confinedFiles({ ...call, cwd: project }, { writable: [], homes: [] });
    const beside = hidden.map(({ path, except = [] }) => ({ path, except: [...except, cwd] }));
    return { ...own, hidden: [...own.hidden, ...beside] };
  }
  return sandboxFor(services.options, options)?.launcher({
    conversationId,
    cwd,
    files,
    mayConnect: link.mayConnect,
    notice: link.notice,
  });
}

/**
 * Asks the gate whether a sandboxed program may open a connection. The activity has no `input`, so it stays out of the
 * history that models see.
 */
export function mayConnect(
  { turn, scope, signal }: { turn: ActiveTurn; scope: Scope; signal: AbortSignal },
  action: Action,
  portFor: (callId: string) => CallPort,
): Promise<boolean> {
  async function decide(): Promise<boolean> {
    const [id, name, intent] = [shortId(), "network", { actions: [action], title: action.target }];
    scope.upsert(id, { kind: "fetch", name, title: action.target });
    const input = { host: action.target };
    const examine = async (): Promise<{ value: unknown; intent: typeof intent }> => ({ value: input, intent });
    const candidate = { name, input, needsApproval: undefined, editable: false, examine };
    const admission = await turn.hold(() => admit(candidate, portFor(id))).catch(() => undefined);
    if (admission?.allowed !== false) scope.upsert(id, { status: admission ? "completed" : "cancelled" });
    // A withdrawn request is not a decision, so the next connection to this host asks again.
    if (signal.aborted) known.delete(key);
    return admission?.allowed === true;
  }
  const known = decisions.get(turn) ?? new Map<string, Promise<boolean>>();
  const key = JSON.stringify(action);
  if (signal.aborted) return Promise.resolve(false);
  const decision = known.get(key) ?? decide();
  decisions.set(turn, known.set(key, decision));
  return decision;
}
