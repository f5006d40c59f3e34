/**
 * The slash commands that a conversation can use. This module is loaded on first use, so plain turns do not pay for it.
 */
import { realpath } from "node:fs/promises";
import { isAbsolute, relative, sep } from "node:path";
import type { Tool } from "@turnwise/tools";
import { type CommandFile, commandFolders, findCommands, readCommand, typable } from "@turnwise/tools/commands";
import type { Policy } from "@turnwise/tools/gate";
import type { CommandInfo } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import type { Services } from "./services.ts";

export type Command = CommandFile | (CommandInfo & ({ tool: Tool } | { prompt: string }));

/**
 * The commands by name. When two share a name, the first of these wins: the command files of the agent in `info.model`,
 * other agents' files, plugins' commands, and the commands that the agent itself announces.
 */
export async function commandsFor({ plugins, targets }: Services, info: TurnInfo): Promise<Map<string, Command>> {
  // Commands in the home folder belong to this machine's user, so a conversation that has an `owner` does not get them.
  const folders = commandFolders(info.cwd, info.model[0]?.split("/")[0], info.owner === undefined);
  // If the skills plugin is in use, skills come only from it, because it knows which ones the host switched off.
  const hasSkills = plugins.some(({ name }) => name === "skills");
  const all: Command[] = await findCommands(folders.filter(({ source }) => source !== "skills" || !hasSkills));
  for (const plugin of plugins) {
    for (const command of (await plugin.commands?.(info)) ?? []) {
      const named = { ...command, name: typable(command.name), source: plugin.name };
      all.push("tool" in named ? named : { ...named, syntax: "claude" });
    }
  }
  const agent = targets.find(info.model[0] ?? "")?.provider;
  const announced = agent?.kind === "agent" ? agent.commands?.(info.cwd) : undefined;
  // The agent's own list may include skills, so it is left out too when the skills plugin is in use.
  if (agent && announced && !hasSkills) all.push(...announced.map((command) => ({ ...command, source: agent.id })));
  return new Map(all.toReversed().map((command) => [command.name, command]));
}

/**
 * Lists the commands, without those that the policy denies or whose file cannot be used. A file that needs approval is
 * not read, so its command is listed with no description.
 */
export async function describeCommands(services: Services, info: TurnInfo, policy: Policy): Promise<CommandInfo[]> {
  const listed: CommandInfo[] = [];
  for (const command of (await commandsFor(services, info)).values()) {
    const { name, source } = command;
    const file = "path" in command ? await rulingOn(command.path, info, policy) : undefined;
    if (file?.decision === "deny") continue;
    const entry = "path" in command ? command.entry : undefined;
    const read =
      file?.decision === "allow" ? readCommand(file.real, entry).catch(() => undefined) : { description: "" };
    const said: { description: string; hint?: string; isHidden?: boolean } | undefined =
      "path" in command ? await read : command;
    if (said && !said.isHidden)
      listed.push({ name, description: said.description, source, ...(said.hint && { hint: said.hint }) });
  }
  return listed.sort((first, second) => (first.name < second.name ? -1 : 1));
}

/**
 * Decides whether a command's file may be read, judging both its path and its real path. The policy's default of asking
 * is ignored. It asks only if a rule says so, or if a file in the project links to outside the project.
 */
export async function rulingOn(
  path: string,
  { conversationId, turnId, cwd, owner, actor, context }: TurnInfo,
  policy: Policy,
): Promise<{ decision: "allow" | "ask" | "deny"; real: string }> {
  const [real, project] = await Promise.all([realpath(path).catch(() => path), realpath(cwd).catch(() => cwd)]);
  const actions = [path, real].map((target) => ({ effect: "read", target }) as const);
  const call = { conversationId, turnId, cwd, owner, actor, context, tool: "fs_read", input: { path }, actions };
  const { decision, by } = await policy.decide({ ...call, needsApproval: false }, new Set());
  const leadsOut = holds(cwd, path) && !holds(project, real);
  if (decision === "deny" || by === "rule") return { decision, real };
  return { decision: leadsOut ? "ask" : "allow", real };
}

function holds(folder: string, path: string): boolean {
  const rest = relative(folder, path);
  return rest.split(sep)[0] !== ".." && !isAbsolute(rest);
}
