import { opencode } from "@turnwise/providers/opencode";
import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realAgent } from "./support/agents.ts";

providerConformance({
  name: "opencode",
  test,
  afterAll,
  async setup(server) {
    const { options, model, cwd, close } = await realAgent("opencode", server);
    return { provider: () => opencode(options), model, cwd, close };
  },
});
