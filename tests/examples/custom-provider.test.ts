import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { acme } from "../../examples/custom-provider.ts";

providerConformance({
  name: "the custom provider example",
  test,
  afterAll,
  setup: (server) => ({ provider: () => acme(server.url), model: "m1" }),
});
