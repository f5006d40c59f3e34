import { acp } from "@turnwise/providers/acp";
import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realAgent } from "./support/agents.ts";

type Skips = Parameters<typeof providerConformance>[0]["skip"];

const agents: ["gemini" | "opencode-acp", Skips][] = [
  ["gemini", { reasoning: "Gemini trims each piece of reasoning, and reports it as a thought of its own" }],
  ["opencode-acp", { "usage over steps": "over ACP, OpenCode reports the tokens of its last model call only" }],
];

// OpenCode over ACP starts a process for nearly every third case, so it runs with EVERY_AGENT=1 only.
const { EVERY_AGENT } = process.env;

for (const [id, skip] of agents) {
  providerConformance({
    name: id,
    test: test.runIf(id === "gemini" || EVERY_AGENT),
    afterAll,
    skip,
    async setup(server) {
      const { options, model, cwd, close } = await realAgent(id, server);
      return { provider: () => acp({ id, ...options }), model, cwd, close };
    },
  });
}
