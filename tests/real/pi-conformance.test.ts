import { readFileSync, writeFileSync } from "node:fs";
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
  setup: realSetup("pi", { entry: "pi", name: "pi" }, ({ home }) => {
    // Its search is off unless the user asks for it.
    const file = join(home, ".pi/agent/settings.json");
    const defaultTools = ["read", "bash", "edit", "write", "grep"];
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), defaultTools }));
    return {};
  }),
});
