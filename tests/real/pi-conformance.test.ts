import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realSetup } from "./support/conformance.ts";

providerConformance({
  name: "pi",
  test,
  afterAll,
  // Its search is off unless the user asks for it.
  setup: realSetup("pi", { entry: "pi", name: "pi" }, () => ({ args: ["--tools", "+grep"] })),
});
