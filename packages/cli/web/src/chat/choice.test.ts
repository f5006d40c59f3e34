import { expect, test } from "vitest";
import { firstUsable } from "./choice.ts";

const [anthropic, ollama] = ["anthropic", "ollama"].map((id) => ({ id, kind: "model", available: true, models: [] }));
const silent = { id: "silent", kind: "model", available: false, pending: true, models: [] };

test.each([
  ["the user's own key chooses", [anthropic, ollama], [], "keyring", "anthropic"],
  ["a project's key does not", [anthropic, ollama], [], "project", "ollama"],
  ["not even when nothing else is there", [anthropic], [], "project", undefined],
  ["but serves a model that the user named", [anthropic, ollama], ["anthropic/a"], "project", "anthropic/a"],
  ["a silent provider is not waited for", [silent, ollama], [], "keyring", "ollama"],
  ["unless the user named it", [silent, ollama], ["silent/a"], "keyring", "silent/a"],
])("for a new conversation, %s", (_behaviour, providers, wanted, source, expected) => {
  expect(firstUsable(providers, wanted, [{ id: "anthropic", source }])).toBe(expected);
});
