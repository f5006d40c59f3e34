import { pi } from "@turnwise/providers/pi";
import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realAgent } from "./support/agents.ts";

providerConformance({
  name: "pi",
  test,
  afterAll,
  async setup(server) {
    const { options, model, cwd, close } = await realAgent("pi", server);
    return { provider: () => pi(options), model, cwd, close };
  },
});
