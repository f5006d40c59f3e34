import { resolve } from "node:path";
import { sandbox } from "@turnwise/process/sandbox";
import { TurnwiseError } from "@turnwise/transcript";
import type { ToolContext } from "@turnwise/transcript/plugin";
import type { Launcher } from "@turnwise/transcript/sandbox";
import { expandHome, follow, placeOpenedBy, within } from "../policy/places.ts";
import { Policy } from "../policy/policy.ts";

/** Relative paths start at `root`. */
export interface SandboxOptions {
  /** Hosts that commands may reach, such as `*.npmjs.org`. None by default. */
  allowedDomains?: readonly string[] | undefined;
  /** Folders that commands may write, besides `root` and a temporary folder of their own. */
  allowWrite?: readonly string[] | undefined;
  /** Paths that commands may not read, besides the usual credential stores and the secret files of `root`. */
  denyRead?: readonly string[] | undefined;
  /** Secret files that commands may read after all, such as the keys that a project's tests use. */
  allowRead?: readonly string[] | undefined;
}

/** Gives the launcher for one call, which starts in `cwd`. */
export type LauncherFor = (context: ToolContext, cwd: string) => Launcher;

/** A sandbox for the terminal alone, with these options in the place of the policy. */
export function ownSandbox(options: SandboxOptions): LauncherFor {
  const { allowedDomains = [], allowWrite, denyRead = [], allowRead = [] } = options;
  const isPattern = (path: string): boolean => path.includes("*");
  const confinement = sandbox({ allowWrite, denyRead: denyRead.filter((path) => !isPattern(path)) });
  const policy = new Policy([
    ...allowedDomains.map((match) => ({ effect: "network", match, decision: "allow" }) as const),
    ...denyRead.filter(isPattern).map((match) => ({ effect: "read", match, decision: "deny" }) as const),
    ...allowRead.map((match) => ({ effect: "read", match, decision: "allow" }) as const),
  ]);

  return (context, cwd) => {
    if (context.launcher) return Object.keys(options).length === 0 ? context.launcher : refuseBoth();
    const call = { ...context, cwd };
    const read = allowRead.map((path) => placeOpenedBy(resolve(follow(cwd), expandHome(path)), follow(cwd)));
    const launcher = confinement.launcher({
      conversationId: context.conversationId,
      cwd,
      async files(folders) {
        const { hidden, readOnly } = await policy.confinedFiles(call, folders);
        return {
          hidden: hidden.map(({ path }) => ({ path, except: read.filter((each) => within(path, each)) })),
          readOnly,
        };
      },
      mayConnect: async (action) =>
        (await policy.decide({ ...call, tool: "network", input: {}, actions: [action] }, new Set())).decision ===
        "allow",
      notice: ({ message }) => context.progress(`[${message}]\n`),
    });
    return { ...launcher, confine: (command) => launcher.confine(command, { read }) };
  };
}

function refuseBoth(): never {
  throw new TurnwiseError({
    code: "invalid-config",
    problem: "The orchestrator has a sandbox, so the terminal's own sandbox settings would not hold.",
    remedy: "Move them to the orchestrator's `sandbox()` and policy.",
  });
}
