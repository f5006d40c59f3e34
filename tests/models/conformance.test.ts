import { providerConformance } from "@turnwise/testing";
import { afterAll, describe, test } from "vitest";
import { adapters } from "./support.ts";

describe.each(["chat", "openai", "anthropic", "google", "ollama", "lmstudio"] as const)("%s", (name) => {
  const { create, model } = adapters[name];
  providerConformance({
    name,
    test,
    afterAll,
    omit: ["agent cases"],
    setup: (server) => ({ provider: () => create(server.url), model }),
  });
});
