import type { Coverage } from "@turnwise/transcript/provider";

const commands = "What an allowed command does in turn is not seen.";

/** What the gate plugin covers. */
export const coverage: Coverage = {
  command: {
    level: "enforced",
    gaps: ["The plugins, MCP servers, language servers and formatters in OpenCode's config start unasked."],
  },
  write: { level: "enforced", gaps: [commands, "A formatter may rewrite a file after an allowed edit."] },
  read: {
    level: "enforced",
    gaps: [
      commands,
      "A search is judged by its folder, not by each file in it.",
      "Instruction files, skills and files named as @path in a sub-agent's task are read unasked.",
    ],
  },
  network: {
    level: "enforced",
    gaps: [commands, "A fetch is judged by its first host, not by redirects, and a web search has no host."],
  },
  tool: { level: "enforced", gaps: ["Tools that the model's vendor runs on its own servers are only reported."] },
};
