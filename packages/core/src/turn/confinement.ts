/** Gives the host's sandbox one turn's rules. */
import { admit, type CallPort, type Policy } from "@turnwise/tools/gate";
import type { Action } from "@turnwise/transcript";
import type { Confinement, FileRules, Launcher } from "@turnwise/transcript/sandbox";
import { shortId } from "../ids.ts";
import type { Scope } from "../log/scope.ts";
import type { ActiveTurn } from "./active-turn.ts";
import { sandboxFor } from "./auto.ts";

/** A turn decides once on each host and port. */
const decisions = new WeakMap<object, Map<string, Promise<boolean>>>();

/** Nothing without a sandbox. `link` takes what comes up while the program runs, which may outlast this turn. */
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

/** Puts a confined program's connection to the gate. Its row has no input, so it is not part of the history. */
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
    // What was withdrawn has not been decided.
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
