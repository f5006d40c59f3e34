/** What the terminal and the page both say. The page imports this file too. */
import type { ApprovalRequest } from "@turnwise/transcript";

/** The library words its messages for a program's author. Here the options that they name are keys of a file. */
export function withConfigNames(message: string): string {
  return message
    .replace(/See app\.policy\.explain\(.*?\)\. /, "")
    .replace(/allowUnenforced: (\[.*?\])/, "`allow_unenforced = $1` in turnwise.toml")
    .replace("call continue() with a new `budget`", "send another message with a higher limit")
    .replace("Give its provider `prices`", "Give its agent or endpoint `prices` in turnwise.toml")
    .replace("`trustProject: true` on the provider", "`trust_project = true` for that agent in turnwise.toml")
    .replace("`inheritEnv: true`", "`inherit_env = true` for that agent in turnwise.toml");
}

export const TRUST_WARNING =
  "That code runs as you, with the agent's keys, and no rule applies to it. Trust only a folder whose authors you trust.";

/** If the request asks to trust a folder, the question. It names the folder, the agent and the files. */
export function trustQuestion({ tool, title, input }: ApprovalRequest): string | undefined {
  // A tool of that name has an input, which must be shown like any other's.
  return tool === "trust_project" && input === undefined && title ? `${title}?` : undefined;
}
