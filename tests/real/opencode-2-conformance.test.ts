import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realSetup } from "./support/conformance.ts";
import "./support/sandbox.ts";

const { EVERY_AGENT } = process.env;

providerConformance({
  name: "opencode-2",
  test: (name, ...rest) => (EVERY_AGENT || /denied command$/.test(name)) && test(name, ...rest),
  afterAll,
  setup: realSetup("opencode-2", { entry: "opencode", name: "opencode" }),
});
