import { expect, test } from "vitest";
import { ollamaURL } from "./host.ts";

test.each([
  [undefined, "http://127.0.0.1:11434"],
  ["0.0.0.0", "http://127.0.0.1:11434"],
  ["::", "http://127.0.0.1:11434"],
  [":8080", "http://127.0.0.1:8080"],
  ["gpu-box", "http://gpu-box:11434"],
  ["gpu-box:80", "http://gpu-box"],
  ["[::1]:9000", "http://[::1]:9000"],
  ["http://localhost:11434/v1/", "http://localhost:11434"],
  ["https://example.com/ollama/api", "https://example.com/ollama"],
  ["http://api", "http://api"],
])("reads the host %s as %s", (host, url) => {
  expect(ollamaURL(host)).toBe(url);
});
