/** Decides what an agent may load from the conversation's folder, and says how to start it so. */
import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import type { AgentHost } from "@turnwise/transcript/provider";
import {
  type AgentOptions,
  environmentOf,
  homeOf,
  isProjectTrusted,
  mayLoadInstructions,
  parseObject,
  runProgram,
} from "../agent/index.ts";
import type { Dialect } from "./dialects.ts";
import { ompInstructions, ompProject, ompRulesAndSkills, PI_INSTRUCTIONS, piProject } from "./project-files.ts";

export interface Start {
  args: string[];
  /** Settings to lay over the dialect's own. */
  overlay?: JsonObject;
  /** Bun loads `.env` and `bunfig.toml` from where it starts, before Oh My Pi moves to `--cwd`. */
  startsElsewhere?: boolean;
  /** Judges again the instruction files that the agent was left to load. */
  mayStillLoadInstructions(): Promise<boolean>;
}

const OMP_INSTRUCTION_IDS = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", "copilot-instructions.md"].map(
  (name) => `context-file:project:${name}`,
);

export async function planStart(dialect: Dialect, options: AgentOptions, host: AgentHost, cwd: string): Promise<Start> {
  const env = environmentOf(options);
  const isPi = dialect.id === "pi";
  const files = isPi ? piProject(cwd, env, options.args ?? []) : ompProject(cwd, env);
  const isTrusted = await isProjectTrusted(dialect.program, options, host, { cwd, ...files, startsElsewhere: !isPi });

  const judge = rememberingApprovals(host);
  const mayLoad = (): Promise<boolean> =>
    isPi
      ? mayLoadInstructions(judge, { cwd, names: PI_INSTRUCTIONS })
      : mayLoadInstructions(judge, { cwd, names: ompInstructions(cwd, env), importsFrom: homeOf(env) });
  const loadsInstructions = await mayLoad();
  const mayStillLoadInstructions = async (): Promise<boolean> => !loadsInstructions || mayLoad();
  if (isPi) {
    const args = [isTrusted ? "--approve" : "--no-approve", ...(loadsInstructions ? [] : ["--no-context-files"])];
    return { args, mayStillLoadInstructions };
  }

  const loadsRules = await mayLoadInstructions(judge, { cwd, names: ompRulesAndSkills(cwd, env) });
  return {
    // It prefers the language servers in the folder's own `node_modules/.bin` and `.venv`.
    args: ["--cwd", cwd, ...(isTrusted ? [] : ["--no-lsp"]), ...(loadsRules ? [] : ["--no-rules", "--no-skills"])],
    overlay: {
      ...(!isTrusted && { mcp: { enableProjectConfig: false } }),
      ...(!loadsInstructions && {
        disabledExtensions: [...(await disabledByUser(dialect, options)), ...OMP_INSTRUCTION_IDS],
      }),
    },
    startsElsewhere: !isTrusted,
    mayStillLoadInstructions,
  };
}

/** A list in the overlay replaces the user's, which would switch on again what they have switched off. */
async function disabledByUser({ program }: Dialect, options: AgentOptions): Promise<unknown[]> {
  const { stdout } = await runProgram(program, options, ["config", "get", "disabledExtensions", "--json"]);
  const value = parseObject(stdout.trim())?.value;
  if (Array.isArray(value)) return value;
  throw new TurnwiseError({
    code: "policy-not-enforced",
    problem: `${program.name} could not be kept from loading the project's instruction files.`,
    remedy: `Remove the link or import that was refused, or try version ${program.testedVersion}.`,
  });
}

/** So that judging the same files again does not ask again. */
function rememberingApprovals(host: AgentHost): AgentHost {
  const approved = new Set<string | undefined>();
  return {
    emit: (event) => host.emit(event),
    consult: async (action) => (approved.has(action.target) ? "allow" : host.consult(action)),
    async authorize(request) {
      const verdict = await host.authorize(request);
      if (verdict.decision === "allow") for (const { target } of request.intent.actions) approved.add(target);
      return verdict;
    },
  } as AgentHost;
}
