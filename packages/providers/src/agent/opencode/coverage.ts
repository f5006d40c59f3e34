import type { Coverage } from "@turnwise/transcript/provider";

const commands = "Of what an allowed command does, only the files that its line shows are judged.";

/** What the gate plugin covers. */
export const coverage: Coverage = {
  command: {
    level: "enforced",
    gaps: ["The plugins and MCP servers in the user's own config, and those of a trusted folder, start unasked."],
  },
  write: {
    level: "enforced",
    gaps: [commands, "In a trusted folder, a formatter may rewrite a file after an allowed edit."],
  },
  read: {
    level: "enforced",
    gaps: [commands, "The names of files and skills are listed, even of those that may not be read."],
  },
  network: { level: "enforced", gaps: [commands, "A web search has no host."] },
  tool: { level: "enforced", gaps: ["Tools that the model's vendor runs on its own servers are only reported."] },
};
