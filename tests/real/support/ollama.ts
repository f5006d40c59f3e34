import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type LocalServer, startLocalServer, toolchain } from "./local-server.ts";

const ollamaBinary = join(toolchain, "ollama", "bin", "ollama");
/** SmolLM2 135M, at temperature 0. It cannot use tools. */
export const chatModel = "smollm2";
export const embedder = "all-minilm";

export const store = join(toolchain, "ollama", "models");

/** A real Ollama, with the models that `scripts/programs/ollama.mjs` made. */
export async function startOllama(): Promise<LocalServer & { model: string; embedder: string }> {
  const server = await startLocalServer(ollamaBinary, "/api/version", (port) => ({
    args: ["serve"],
    // Servers share the store, so none may tidy it.
    env: { OLLAMA_HOST: `127.0.0.1:${port}`, OLLAMA_MODELS: store, OLLAMA_NOPRUNE: "1", OLLAMA_NO_CLOUD: "1" },
  }));
  return { ...server, model: chatModel, embedder };
}

export function manifestOf(model: string): string {
  return join(store, "manifests", "registry.ollama.ai", "library", model, "latest");
}

/** The model's GGUF file. */
export function weightsOf(model: string): string {
  const layers: { mediaType: string; digest: string }[] = JSON.parse(readFileSync(manifestOf(model), "utf8")).layers;
  const weights = layers.find(({ mediaType }) => mediaType.endsWith(".model"));
  return join(store, "blobs", weights?.digest.replace(":", "-") ?? "");
}
