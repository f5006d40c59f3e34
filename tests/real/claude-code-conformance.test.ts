import { claudeCode } from "@turnwise/providers/claude-code";
import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realAgent } from "./support/agents.ts";

providerConformance({
  name: "claude-code",
  test,
  afterAll,
  async setup(server) {
    const { options, model, cwd, close } = await realAgent("claude-code", server);
    return { provider: () => claudeCode(options), model, cwd, close };
  },
});
