// Installs Ollama, and converts two small models from Hugging Face (both Apache-2.0) into its store.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { chatModel, embedder, manifestOf, startOllama, store } from "../../tests/real/support/ollama.ts";
import { installFromConda } from "./support/conda.mjs";

const hub = "https://huggingface.co";
const common = [
  "config.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "special_tokens_map.json",
  "model.safetensors",
];

const models = [
  {
    model: chatModel,
    repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
    files: common,
    quantize: "q8_0",
    template:
      "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n",
    // On a busy machine, threads that wait for each other are far slower than one.
    parameters: { num_thread: 1, temperature: 0, stop: ["<|im_end|>"] },
  },
  {
    model: embedder,
    repository: "sentence-transformers/all-MiniLM-L6-v2",
    files: [...common, "modules.json", "1_Pooling/config.json"],
    parameters: { num_thread: 1 },
  },
];

async function send(url, body) {
  const response = await fetch(url, body && { method: "POST", body });
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
  return Buffer.from(await response.arrayBuffer());
}

/** Through the API, since `ollama create` leaves out a model's subfolders. */
async function create({ repository, files: names, ...settings }, server) {
  console.error(`Converting ${repository} for Ollama…`);
  const files = {};
  for (const name of names) {
    const bytes = await send(`${hub}/${repository}/resolve/main/${name}`);
    files[name] = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
    await send(`${server.url}/api/blobs/${files[name]}`, bytes);
  }
  await send(`${server.url}/api/create`, JSON.stringify({ ...settings, files, stream: false }));
  await rm(join(store, "blobs", files["model.safetensors"].replace(":", "-")), { force: true });
}

installFromConda({ name: "ollama", spec: "ollama=0.24.0=cpu*", program: "ollama" });
const missing = models.filter(({ model }) => !existsSync(manifestOf(model)));
if (missing.length > 0) {
  const server = await startOllama();
  try {
    for (const model of missing) await create(model, server);
  } finally {
    await server.close();
  }
}
