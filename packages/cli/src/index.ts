import { errorInfo } from "@turnwise/transcript";
import { Command } from "commander";
import manifest from "../package.json" with { type: "json" };
import { addAcp } from "./commands/acp.ts";
import { addCompare } from "./commands/compare.ts";
import { addConversationCommands } from "./commands/conversations.ts";
import { addFileCommands } from "./commands/files.ts";
import { passFlagsOn } from "./commands/flags.ts";
import { addDoctor, addModels } from "./commands/inspect.ts";
import { addMigrate } from "./commands/migrate.ts";
import { addContinue, addRun } from "./commands/run.ts";
import { addWorkspace } from "./commands/workspace.ts";
import { printable } from "./terminal/text.ts";
import { withConfigNames } from "./wording.ts";

/** Runs the `turnwise` command with these arguments. It reports through the terminal and `process.exitCode`. */
export async function main(args: readonly string[]): Promise<void> {
  const program = new Command("turnwise").description("One conversation, any agent.").version(manifest.version);
  program.enablePositionalOptions().showHelpAfterError("(Add --help for usage.)").hook("preSubcommand", passFlagsOn);
  const turns = [addRun, addContinue, addCompare];
  for (const add of [...turns, addConversationCommands, addFileCommands, addModels, addDoctor, addAcp, addMigrate])
    add(program);
  // Last, since a subcommand copies the settings that its parent has when it is added.
  addWorkspace(program);
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    const { code, message } = errorInfo(error);
    process.stderr.write(`Error (${code}): ${printable(withConfigNames(message))}\n`);
    process.exitCode = 1;
  }
}
