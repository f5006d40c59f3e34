import { join } from "node:path";
import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realSetup } from "./support/conformance.ts";

// The case on the sandbox needs it. `sandbox-agents.test.ts` tries the same on the agents that are slower to start.
process.env.PATH += `:${join(import.meta.dirname, "../../.toolchain/bubblewrap/bin")}`;

providerConformance({
  name: "pi",
  test,
  afterAll,
  // Its search is off unless the user asks for it.
  setup: realSetup("pi", { entry: "pi", name: "pi" }, () => ({ args: ["--tools", "+grep"] })),
});
