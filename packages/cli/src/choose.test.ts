import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { chooseProviders } from "./choose.ts";
import { parseConfig } from "./config/read.ts";
import { HOSTED_KEYS } from "./environment.ts";

vi.mock("@napi-rs/keyring", () => ({
  AsyncEntry: class {
    id: string;
    constructor(_service, id) {
      this.id = id;
    }
    getPassword = async () => (this.id === "openai" ? "saved" : null);
  },
}));

const LOCAL = '[[endpoints]]\nid = "local"\nbase_url = "http://127.0.0.1/v1"\n';

test.each([
  ["answers when nothing else is found", "", {}, ["openai"], "openai"],
  ["does not take the place of what is found", LOCAL, {}, ["local"], "local"],
  ["is there for a conversation that goes on", LOCAL, { resumes: true }, ["openai", "local"], "local"],
  [
    "serves the embedder",
    `model = "local"\n${LOCAL}[knowledge]\nembedder = "openai/e"`,
    {},
    ["openai", "local"],
    "local",
  ],
])("a saved key %s", async (_, toml, wanted, ids, model) => {
  const server = await scriptedServer([], { models: [] });
  onTestFinished(() => server.close());
  for (const name of [...HOSTED_KEYS.values(), "PATH", "HOME"].flat()) vi.stubEnv(name, name === "HOME" ? "/none" : "");
  onTestFinished(() => void vi.unstubAllEnvs());
  const env = { OLLAMA_HOST: server.url, LMSTUDIO_BASE_URL: server.baseURL, OPENAI_BASE_URL: server.baseURL };
  const chosen = await chooseProviders(
    { env, config: parseConfig(toml, "/a.toml", {}), configPath: "/a.toml" },
    wanted,
  );
  expect([chosen.providers.map(({ id }) => id), chosen.defaultModel()]).toEqual([ids, [model]]);
});
