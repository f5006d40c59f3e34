import { omp } from "@turnwise/providers/pi";
import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realAgent } from "./support/agents.ts";

providerConformance({
  name: "omp",
  test,
  afterAll,
  async setup(server) {
    const { options, model, cwd, close } = await realAgent("omp", server);
    return { provider: () => omp(options), model, cwd, close };
  },
});
