import { anthropic } from "@turnwise/providers/anthropic";
import { google } from "@turnwise/providers/google";
import { ollama } from "@turnwise/providers/ollama";
import { lmstudio, openai, openaiCompatible } from "@turnwise/providers/openai";
import { expect, test } from "vitest";

const baseURL = "http://127.0.0.1:1/v1";

test.each([anthropic, google, ollama, lmstudio, openai, openaiCompatible])("%o names its secrets", (create) => {
  const provider = create({
    id: "acme",
    baseURL: `${baseURL}?sig=made-up-signature&api-version=2025-01-01`,
    apiKey: " made-up-key-1\n",
    headers: { Authorization: "Bearer made-up-token", "X-Title": "made-up-title", "X-Api-Key": "none" },
  });
  expect(provider.secrets?.()).toEqual(["made-up-key-1", "made-up-token", "made-up-signature"]);
});

test("a key that a function gave is a secret from then on", async () => {
  const fetch = async () => Response.json({ data: [] });
  const provider = openaiCompatible({ id: "acme", baseURL, apiKey: () => "made-up-key-2", fetch });
  await provider.models();
  expect(provider.secrets?.()).toEqual(["made-up-key-2"]);
});
