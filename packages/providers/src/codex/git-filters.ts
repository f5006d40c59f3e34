import { existsSync } from "node:fs";
import { join } from "node:path";
import { type AgentOptions, foldersFrom, runProgram } from "../agent/index.ts";

/**
 * The commands that a repository's own git configuration names as filters, for people to read. Codex runs `git status`
 * with each turn, which runs them, and nothing switches that off. Git LFS is the user's own program.
 */
export async function gitFilters({ env, inheritEnv }: AgentOptions, cwd: string): Promise<string[]> {
  if (!foldersFrom(cwd).some((folder) => existsSync(join(folder, ".git")))) return [];
  const args = ["-C", cwd, "config", "--show-scope", "--null", "--get-regexp", "^filter\\..*\\.(clean|process)$"];
  const listed = await runProgram({ name: "Git", command: "git" }, { env, inheritEnv }, args).catch(() => undefined);
  const commands = [...(listed?.stdout ?? "").matchAll(/([^\0]+)\0[^\0\n]+\n?([^\0]*)\0/g)]
    .filter(([, scope]) => scope === "local" || scope === "worktree")
    .map(([, , command = ""]) => command)
    .filter((command) => !/^(git-lfs (clean -- %f|filter-process( --skip)?))?$/.test(command));
  return commands.map((command) => `the repository's git filter \`${command}\``);
}
