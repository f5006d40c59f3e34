import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realSetup } from "./support/conformance.ts";

type Skips = Parameters<typeof providerConformance>[0]["skip"];

const agents: ["gemini" | "opencode-acp", Skips][] = [
  ["gemini", { reasoning: "Gemini trims each piece of reasoning, and reports it as a thought of its own" }],
  ["opencode-acp", { "usage over steps": "over ACP, OpenCode reports the tokens of its last model call only" }],
];

// OpenCode over ACP starts a process for nearly every third case, so it runs with EVERY_AGENT=1 only.
const { EVERY_AGENT } = process.env;

for (const [id, skip] of agents) {
  providerConformance({
    name: id,
    test: test.runIf(id === "gemini" || EVERY_AGENT),
    afterAll,
    skip,
    setup: realSetup(id, { entry: "acp", name: "acp" }, ({ options, home, cwd }) => {
      if (id !== "gemini") return { id };
      // It gets host tools only in a trusted folder. Trust that one, and not every folder.
      writeFileSync(join(home, ".gemini/trustedFolders.json"), JSON.stringify({ [cwd]: "TRUST_FOLDER" }));
      return { id, env: { ...options.env, GEMINI_CLI_TRUST_WORKSPACE: undefined } };
    }),
  });
}
