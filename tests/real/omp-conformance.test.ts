import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realSetup } from "./support/conformance.ts";

providerConformance({
  name: "omp",
  test,
  afterAll,
  setup: realSetup("omp", { entry: "pi", name: "omp" }),
});
