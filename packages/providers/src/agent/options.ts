import { homedir } from "node:os";
import type { Environment, ProgramOptions } from "@turnwise/process";
import type { OptionNames } from "@turnwise/transcript/options";
import type { Asking } from "@turnwise/transcript/provider";
import type { Launcher } from "@turnwise/transcript/sandbox";
import type { Price } from "../http/price.ts";

export type { Environment, Program } from "@turnwise/process";

/** What every agent adapter accepts. An agent works in its conversation's `cwd`. */
export interface AgentOptions extends ProgramOptions {
  /** What model references begin with. Give another than the agent's usual one to run two set-ups side by side. */
  id?: string | undefined;
  /**
   * Whether the conversation's folder may supply code and configuration, such as hooks, plugins and MCP servers.
   * By default it may only if the user has trusted it in the agent, or says so when asked.
   */
  trustProject?: boolean | undefined;
  /** Says of single folders that the user trusts them. `trustProject`, if it is set, decides in its place. */
  trustsFolder?: ((cwd: string) => boolean) | undefined;
  /** By model name. They win over the agent's own figure and the price table; `false` turns cost off. */
  prices?: Record<string, Price> | false | undefined;
}

export const AGENT_OPTIONS: OptionNames<AgentOptions> = {
  id: true,
  trustProject: true,
  trustsFolder: true,
  prices: true,
  command: true,
  args: true,
  env: true,
  inheritEnv: true,
};

/** Options that start a program in a sandbox, when they have a launcher. */
export interface Confinable extends AgentOptions, Asking {
  launcher?: Launcher | undefined;
  /** Its private home folder in the sandbox, if it has one. */
  ownHome?: string | undefined;
  /** It is only asked about itself, so it is ended if it hangs. */
  isProbe?: boolean | undefined;
}

/** The home folder of an agent that has this environment. */
export function homeOf(env: Environment): string {
  return env.HOME || env.USERPROFILE || homedir();
}
