import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { codex } from "@turnwise/providers/codex";
import { providerConformance } from "@turnwise/testing";
import { afterAll, expect, test } from "vitest";
import { realAgent } from "./support/agents.ts";
import { realSetup } from "./support/conformance.ts";

const { EVERY_AGENT } = process.env;
const withPlainTools = realSetup("codex", { entry: "codex", name: "codex" });

/** The model decides which tools Codex offers. This is the one that it chooses for a user who names none. */
async function defaultModel(server: { url: string }) {
  const agent = await realAgent("codex", server);
  const config = join(agent.home, ".codex/config.toml");
  await writeFile(config, (await readFile(config, "utf8")).replace(/^model = .*\n/m, ""));
  const provider = codex(agent.options);
  const models = await provider.models();
  await provider.close?.();
  await agent.close();
  return models.find(({ isDefault }) => isDefault)?.id ?? expect.fail("Codex names no default model.");
}

let model: string | undefined;

providerConformance({
  name: "codex",
  test,
  afterAll,
  async setup(server) {
    model ??= await defaultModel(server);
    return { ...(await withPlainTools(server)), model };
  },
});

if (EVERY_AGENT) providerConformance({ name: "codex with plain tools", test, afterAll, setup: withPlainTools });
