import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realSetup } from "./support/conformance.ts";

providerConformance({
  name: "claude-code",
  test,
  afterAll,
  // Its search is off unless the user asks for it.
  setup: realSetup("claude-code", { entry: "claude-code", name: "claudeCode" }, () => ({
    args: ["--allowed-tools=Grep"],
  })),
});
