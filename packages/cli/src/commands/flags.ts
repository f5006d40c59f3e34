import type { Command } from "commander";

export interface ProviderFlags {
  config?: string;
  model?: string[];
  baseUrl?: string;
  store?: string;
  tools: boolean;
  mcpConfig?: string;
  sandbox?: boolean;
}

export function withConfigFlag(command: Command): Command {
  return command.option("--config <file>", "read this turnwise.toml in place of your own");
}

export function withStoreFlag(command: Command): Command {
  return command.option("--store <file>", "the SQLite file to use, in place of the one in your data folder");
}

export function withSandboxFlag(command: Command): Command {
  return command.option("--sandbox", "have the operating system hold agents and commands to the policy");
}

export function withProviderFlags(command: Command, repeated = "repeat it to fall back"): Command {
  return withStoreFlag(withSandboxFlag(withConfigFlag(command)))
    .option("-m, --model <reference>", `provider or provider/model; ${repeated}`, (value, list: string[] = []) => [
      ...list,
      value,
    ])
    .option(
      "--base-url <url>",
      "an OpenAI-compatible server; --model is then its model's name, and TURNWISE_API_KEY its key",
    )
    .option("--no-tools", "offer no file, terminal or web tools")
    .option("--mcp-config <file>", "connect the MCP servers in a Claude, Cursor or VS Code config file");
}

/** In `turnwise --config a.toml run`, the flag is parsed as the workspace's. It must not be lost. */
export function passFlagsOn(program: Command, subcommand: Command): void {
  for (const option of program.options) {
    const key = option.attributeName();
    if (program.getOptionValueSource(key) !== "cli") continue;
    if (!subcommand.options.some(({ long }) => long === option.long)) {
      program.error(`error: unknown option '${option.long}' for '${subcommand.name()}'`);
    }
    subcommand.setOptionValueWithSource(key, program.getOptionValue(key), "cli");
  }
}
