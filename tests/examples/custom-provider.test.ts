import { providerConformance } from "@turnwise/testing";
import { OpenAI } from "openai";
import { afterAll, test } from "vitest";
import { acme } from "../../examples/custom-provider.ts";

providerConformance({
  name: "the custom provider example",
  test,
  afterAll,
  setup: ({ baseURL }) => ({ provider: () => acme(new OpenAI({ baseURL, apiKey: "dummy" })), model: "m1" }),
  skip: { reasoning: "Chat completions have no standard field for it" },
  omit: ["agent cases", "reasoning", "images"],
});
