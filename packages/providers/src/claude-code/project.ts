/** What Claude Code may take from the folder that it starts in. */
import { existsSync } from "node:fs";
import { readFile, realpath } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import type { AgentHost } from "@turnwise/transcript/provider";
import {
  type AgentOptions,
  type Environment,
  environmentOf,
  foldersFrom,
  homeOf,
  isProjectTrusted,
} from "../agent/index.ts";
import { InstructionReads } from "../agent/instruction-files.ts";
import { configFolder, program, stateFile } from "./protocol.ts";

export interface Project {
  /** With links resolved, as Claude Code names it. */
  folder: string;
  trusted: boolean;
  loadsInstructions: boolean;
  /** Judges an instruction file that Claude Code is about to send. */
  mayLoad(path: string): Promise<boolean>;
}

const configuration = [
  ...["settings.json", "settings.local.json", "agents", "commands", "skills"].map((name) => join(".claude", name)),
  ".mcp.json",
];

export async function examineProject(options: AgentOptions, cwd: string, host: AgentHost): Promise<Project> {
  const env = environmentOf(options);
  const folder = await realpath(cwd);
  const skippable = configuration
    .map((name) => join(folder, name))
    .filter((path) => existsSync(path) && dirname(path) !== configFolder(env));
  const trustedInAgent = await isTrustedInClaudeCode(folder, env);
  const trusted = await isProjectTrusted(program, options, host, { cwd, trustedInAgent, skippable });

  const reads = new InstructionReads(host);
  const names = ["CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules"];
  // An untrusted folder is only an added directory, of which Claude Code reads less.
  if (trusted) names.push("CLAUDE.local.md", "AGENTS.md", ".claude/AGENTS.md");
  const loadsInstructions = await reads.mayLoadAll({ cwd, names, importsFrom: homeOf(env), onlyInCwd: !trusted });
  const usersRules = join(configFolder(env), "rules") + sep;
  const mayLoad = async (path: string): Promise<boolean> =>
    path.startsWith(usersRules) || (loadsInstructions && reads.mayLoad(path, folder));
  return { folder, trusted, loadsInstructions, mayLoad };
}

/** In a terminal Claude Code asks before it trusts a folder, and keeps the answer. With `-p` it asks nothing. */
async function isTrustedInClaudeCode(folder: string, env: Environment): Promise<boolean> {
  try {
    const { projects } = JSON.parse(new TextDecoder().decode(await readFile(stateFile(env))));
    for (const each of foldersFrom(folder)) {
      if (projects[each.replaceAll("\\", "/")]?.hasTrustDialogAccepted === true) return true;
      // A repository inside a trusted folder is somebody else's work.
      if (existsSync(join(each, ".git"))) break;
    }
    return false;
  } catch {
    return false;
  }
}
