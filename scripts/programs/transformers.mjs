// Installs Transformers.js and an embedding model (Apache-2.0). It stays out of the checkout's own dependencies
// because it is large, and the install script of its runtime downloads GPU libraries.
import { existsSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { installFromNpm } from "./support/npm.mjs";

const folder = installFromNpm({ name: "transformers", dependencies: { "@huggingface/transformers": "4.3.2" } });
const model = "Xenova/all-MiniLM-L6-v2";

for (const name of ["config.json", "tokenizer.json", "tokenizer_config.json", "onnx/model_quantized.onnx"]) {
  const path = join(folder, "models", model, name);
  if (existsSync(path)) continue;
  const response = await fetch(`https://huggingface.co/${model}/resolve/main/${name}`);
  if (!response.ok) throw new Error(`${response.url} answered ${response.status}.`);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(`${path}.part`, response.body);
  await rename(`${path}.part`, path);
}
