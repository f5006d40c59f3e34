/** ACP leaves it to each agent when to ask. For the agents that we know, this makes them ask about everything. */

import { TurnwiseError } from "@turnwise/transcript";
import type { Coverage } from "@turnwise/transcript/provider";
import { inOwnHome } from "../agent/confined/own-home.ts";
import { bypassProxy } from "../agent/loopback/server.ts";
import { coverage as pluginCoverage } from "../agent/opencode/coverage.ts";
import { eraseSession } from "../agent/opencode/erase.ts";
import { confinedSetup, scratchEnvironment, storedSecrets } from "../agent/opencode/files.ts";
import { openGate } from "../agent/opencode/gate.ts";
import { program as opencodeProgram } from "../agent/opencode/program.ts";
import { trustsProject } from "../agent/opencode/project.ts";
import { storedSessions } from "../agent/opencode/sessions.ts";
import { isProjectTrusted } from "../agent/trust.ts";
import { cline } from "./agents/cline.ts";
import { copilot } from "./agents/copilot.ts";
import { droid } from "./agents/droid.ts";
import { kilo } from "./agents/kilo.ts";
import { qwen } from "./agents/qwen.ts";
import type { Dialect, DialectName } from "./dialect.ts";
import { confinedGemini, copyGeminiFolder, geminiProgram, geminiSecrets } from "./gemini-files.ts";
import { eraseGeminiSession, geminiSessions } from "./gemini-history.ts";
import { writePolicy } from "./gemini-policy.ts";
import { trustEnvironment, trustsGeminiProject } from "./gemini-project.ts";

const observed: Coverage["read"] = {
  level: "observed",
  gaps: [
    "The policy decides only the calls that the agent asks about.",
    'An agent that offers only "always" answers stops asking about a kind of call once one is approved.',
  ],
};

const plain: Dialect = {
  name: "plain",
  coverage: {
    read: observed,
    write: observed,
    command: observed,
    network: observed,
    tool: {
      level: "enforced",
      gaps: ["This holds for the host's tools. The agent's own are decided only if it asks."],
    },
  },
  isolatesTools: false,
  makeCopy: async () => ({}),
  confinedSetup: (env) => inOwnHome({}, env),
  async trusts(options, host, cwd) {
    const { id = "", command = "", trustProject } = options;
    // Of what such an agent takes from the folder, only its launcher's files are known.
    if (trustProject !== false)
      return isProjectTrusted({ name: id, command }, options, host, { cwd, skippable: [] }).then(() => true);
    const problem = `Turnwise cannot keep the ACP agent "${id}" from loading a folder's code and config.`;
    const remedy = "Leave out `trustProject`, and switch that loading off in the agent's own settings.";
    throw new TurnwiseError({ code: "policy-not-enforced", problem, remedy });
  },
  prepare: async (env) => ({ env: bypassProxy(env) }),
};

const outranked =
  "If an administrator's Gemini policy outranks ours, or ours did not load, one call starts before the turn is stopped.";
const commands = "Of what an allowed command does, only the files that its line shows are judged.";

const gemini: Dialect = {
  name: "gemini",
  program: geminiProgram,
  coverage: {
    command: {
      level: "enforced",
      gaps: [outranked, "In a trusted folder, Gemini's hooks and MCP servers start unasked."],
    },
    write: { level: "enforced", gaps: [outranked, commands] },
    read: {
      level: "enforced",
      gaps: [outranked, commands, "The names of files and skills are listed, even of those that may not be read."],
    },
    network: { level: "enforced", gaps: [outranked, commands, "A web search has no host."] },
    tool: {
      level: "enforced",
      gaps: [
        "The tools of an MCP server that has `trust` in Gemini's settings, or that an administrator's policy allows, are only reported.",
      ],
    },
  },
  // In `autoEdit` it writes without consulting any policy, and `yolo` would change nothing.
  modes: ["default", "plan"],
  habits: { hasUnsafeModes: true, takesAnyModel: true },
  isolatesTools: true,
  // It has no `screen`: over ACP, it runs no hook after a tool.
  capabilities: { needsFetch: true, needsSearch: true },
  history: (env) => ({ sessions: geminiSessions(env), erase: ({ sessionId }) => eraseGeminiSession(env, sessionId) }),
  secrets: geminiSecrets,
  makeCopy: copyGeminiFolder,
  confinedSetup: confinedGemini,
  trusts: trustsGeminiProject,
  async prepare(env, place) {
    const trust = await trustEnvironment(env, place);
    const policy = await writePolicy(env, place.isConfined);
    return { ...policy, env: { ...bypassProxy(env), ...trust, ...policy.env } };
  },
};

const opencode: Dialect = {
  name: "opencode",
  program: opencodeProgram,
  coverage: pluginCoverage,
  modes: ["build", "plan"],
  isolatesTools: false,
  capabilities: { screen: true, needsFetch: true },
  history: (env) => ({ sessions: storedSessions(env), erase: ({ sessionId }) => eraseSession(env, sessionId) }),
  secrets: storedSecrets,
  makeCopy: scratchEnvironment,
  confinedSetup,
  trusts: trustsProject,
  // The gate also sets the password of the HTTP API that `opencode acp` opens on the side.
  prepare: (env, { trusted }, find) => openGate(env, find, { trusted }),
};

const dialects: Record<DialectName, Dialect> = { gemini, opencode, copilot, qwen, cline, kilo, droid, plain };

/** Goes by the program's name, or by the package that a launcher such as `npx` is given. */
export function dialectOf({
  command,
  args = [],
  dialect,
}: {
  command: string;
  args?: string[];
  dialect?: DialectName;
}): Dialect {
  if (dialect) return dialects[dialect];
  const name = /([^\\/]+?)(\.\w+)?$/.exec(command)?.[1]?.toLowerCase();
  const packages = args.map((word) => word.replace(/(?<=.)@.*/, ""));
  const known = Object.values(dialects);
  const launched = ({ program }: Dialect): boolean => packages.includes(program?.install?.split(" ").at(-1) ?? "?");
  return known.find(({ program }) => program && program.command === name) ?? known.find(launched) ?? plain;
}
