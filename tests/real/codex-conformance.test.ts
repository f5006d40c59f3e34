import { codex } from "@turnwise/providers/codex";
import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realAgent } from "./support/agents.ts";

providerConformance({
  name: "codex",
  test,
  afterAll,
  async setup(server) {
    const { options, model, cwd, close } = await realAgent("codex", server);
    return { provider: () => codex(options), model, cwd, close };
  },
});
