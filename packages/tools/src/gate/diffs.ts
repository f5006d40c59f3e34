/** A diff quotes its file, so showing one is a read. */
import { resolve } from "node:path";
import type { Action, Diff } from "@turnwise/transcript";
import type { CallContext } from "@turnwise/transcript/plugin";
import type { Policy } from "../policy/policy.ts";

/** What the policy needs to decide for a turn. */
export interface Viewer {
  context: CallContext;
  policy: Policy;
  grants: ReadonlySet<string>;
}

/** The call that a diff belongs to. */
export interface DiffSource {
  name: string;
  input?: unknown;
  actions?: readonly Action[];
  /** A host's tool may show a file outside `cwd`, as it may read one, unless a rule or a default protects it. */
  isHostTool?: boolean;
}

/** The diffs of those files that may be read without asking, or `undefined` if that leaves none. It never rejects. */
export async function readableDiffs(
  diffs: readonly Diff[] | undefined,
  { name: tool, input, actions = [], isHostTool }: DiffSource,
  { context, policy, grants }: Viewer,
): Promise<Diff[] | undefined> {
  const kept: Diff[] = [];
  for (const diff of diffs ?? []) {
    const reads = filesOf(diff, actions, context.cwd).map((target) => ({ effect: "read", target }) as const);
    // The diff of a new file holds only what the model wrote.
    const needsApproval = isHostTool || !quotesFile(diff) ? false : undefined;
    const { decision } = await policy.decide({ ...context, tool, input, actions: reads, needsApproval }, grants);
    if (decision === "allow") kept.push(diff);
  }
  return kept.length > 0 ? kept : undefined;
}

export function quotesFile({ patch }: Diff): boolean {
  return /^( |-(?!-- ))|^@@ -(?!0,0 )/m.test(patch);
}

/** A diff's path may start at a tool's own root. A file that was moved has its old name in the patch's header. */
function filesOf({ path, patch }: Diff, actions: readonly Action[], cwd: string): string[] {
  const targets = actions.flatMap(({ effect, target }) =>
    target && (effect === "write" || effect === "read") ? target : [],
  );
  const own = targets.filter((target) => target.replaceAll("\\", "/").endsWith(`/${path}`));
  const old = /^--- (.+)\n\+\+\+ /.exec(patch)?.[1];
  const moved = old && targets.find((target) => resolve(cwd, target) === resolve(cwd, old));
  // A lone target is the same file under whatever name, such as that of a link.
  const others = targets.length === 1 ? targets : moved ? [moved] : [];
  return [...new Set([...(own.length > 0 ? own : [path]), ...others])];
}
