/** Where each agent keeps its command files. */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Syntax } from "./template.ts";

export interface CommandFolder {
  path: string;
  /** The agent that it is for, or `skills`. */
  source: string;
  syntax: Syntax;
  /** Matches the end of a command's path, which is no part of its name. */
  suffix: RegExp;
  /** What joins a subfolder's name to a file's. Without it, subfolders are not read. */
  separator?: string | undefined;
  /** Set if it is no folder, but a settings file that holds commands. */
  isConfig?: boolean;
}

interface Agent extends Partial<Pick<CommandFolder, "suffix" | "separator" | "isConfig">> {
  syntax: Syntax;
  project: string[];
  user: string[];
  /** Set if the user's command hides the project's of the same name. */
  userFirst?: true;
}

function agents(home: string, env: NodeJS.ProcessEnv): [string, Agent][] {
  const config = env.XDG_CONFIG_HOME || join(home, ".config");
  const claude = env.CLAUDE_CONFIG_DIR || join(home, ".claude");
  const under = (folder: string, ...names: string[]): string[] => names.map((name) => join(folder, name));
  const folders = (project: string, user: string, ...names: string[]): Pick<Agent, "project" | "user"> => ({
    project: under(project, ...names),
    user: under(user, ...names),
  });
  const configs = (projects: string[], users: string[], ...names: string[]): Agent => {
    const files = (each: string[]): string[] =>
      each.flatMap((folder) => names.flatMap((name) => under(folder, `${name}.jsonc`, `${name}.json`)));
    return { syntax: "opencode", isConfig: true, project: files(projects), user: files(users) };
  };
  const kilo = { project: [".kilo", ".kilocode"], user: [...under(home, ".kilo", ".kilocode"), join(config, "kilo")] };
  const inKilo = (...names: string[]): Pick<Agent, "project" | "user"> => ({
    project: kilo.project.flatMap((folder) => under(folder, ...names)),
    user: kilo.user.flatMap((folder) => under(folder, ...names)),
  });
  const skills = { syntax: "claude", suffix: /\/skill\.md$/i, separator: "/" } as const;
  return [
    ["claude-code", { syntax: "claude", separator: ":", userFirst: true, ...folders(".claude", claude, "commands") }],
    ["codex", { syntax: "codex", project: [], user: under(env.CODEX_HOME || join(home, ".codex"), "prompts") }],
    [
      "opencode",
      { syntax: "opencode", separator: "/", ...folders(".opencode", join(config, "opencode"), "commands", "command") },
    ],
    ["opencode", configs([".opencode", "."], [join(config, "opencode")], "opencode")],
    ["pi", { syntax: "pi", ...folders(".pi", env.PI_CODING_AGENT_DIR || join(home, ".pi/agent"), "prompts") }],
    ["omp", { syntax: "pi", ...folders(".omp", join(home, ".omp/agent"), "commands", "prompts") }],
    [
      "gemini",
      {
        syntax: "gemini",
        suffix: /\.toml$/i,
        separator: ":",
        ...folders(".gemini", join(env.GEMINI_CLI_HOME || home, ".gemini"), "commands"),
      },
    ],
    [
      "qwen",
      {
        syntax: "gemini",
        suffix: /\.(md|toml)$/i,
        separator: ":",
        ...folders(".qwen", join(home, ".qwen"), "commands"),
      },
    ],
    ["kilo", { syntax: "opencode", separator: "/", ...inKilo("commands", "command") }],
    ["kilo", configs([...kilo.project, "."], kilo.user, "kilo")],
    ["kilo", { syntax: "opencode", ...inKilo("workflows") }],
    ["droid", { syntax: "plain", ...folders(".factory", join(home, ".factory"), "commands") }],
    // Copilot's prompt files are for editors. Its CLI has skills in their place.
    ["copilot", { syntax: "plain", suffix: /\.prompt\.md$/i, project: [".github/prompts"], user: [] }],
    [
      "cline",
      {
        syntax: "plain",
        project: [".cline/workflows", ".clinerules/workflows"],
        user: [join(env.CLINE_DIR || join(home, ".cline"), "workflows"), join(home, "Documents/Cline/Workflows")],
      },
    ],
    ["skills", { ...skills, ...folders(".agents", join(home, ".agents"), "skills") }],
    ["skills", { ...skills, ...folders(".claude", claude, "skills") }],
    ["skills", { ...skills, ...folders(".github", env.COPILOT_HOME || join(home, ".copilot"), "skills") }],
  ];
}

/** In order of precedence, with `agent`'s own first. Without `isMachineUser`, nothing outside `cwd` is named. */
export function commandFolders(cwd: string, agent: string | undefined, isMachineUser: boolean): CommandFolder[] {
  const projects = isMachineUser ? upToRepository(cwd) : [cwd];
  return agents(homedir(), process.env)
    .toSorted(([first], [second]) => Number(second === agent) - Number(first === agent))
    .flatMap(([source, { project, user, userFirst, syntax, suffix = /\.md$/i, separator, isConfig }]) => {
      const levels = [projects.flatMap((root) => project.map((name) => join(root, name))), isMachineUser ? user : []];
      return (userFirst ? levels.reverse() : levels)
        .flat()
        .map((path) => ({ path, source, syntax, suffix, separator, isConfig }));
    });
}

/** Nearest first. Outside a repository, only the folder itself. */
function upToRepository(cwd: string): string[] {
  const folders = [cwd];
  for (let folder = cwd; !existsSync(join(folder, ".git")); folders.push(folder)) {
    if (dirname(folder) === folder) return [cwd];
    folder = dirname(folder);
  }
  return folders;
}
