import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realSetup } from "./support/conformance.ts";

providerConformance({
  name: "opencode",
  test,
  afterAll,
  setup: realSetup("opencode", { entry: "opencode", name: "opencode" }),
});
