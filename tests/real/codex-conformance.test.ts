import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realSetup } from "./support/conformance.ts";

providerConformance({
  name: "codex",
  test,
  afterAll,
  setup: realSetup("codex", { entry: "codex", name: "codex" }),
});
