/** Importing this lets the process find the Transformers.js that `scripts/programs/transformers.mjs` installed. */
import { registerHooks } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { toolchain } from "./local-server.ts";

const folder = join(toolchain, "transformers");
export const embeddingModel = join(folder, "models", "Xenova", "all-MiniLM-L6-v2");

registerHooks({
  resolve(specifier, context, next) {
    const parentURL = pathToFileURL(join(folder, "package.json")).href;
    return next(specifier, specifier === "@huggingface/transformers" ? { ...context, parentURL } : context);
  },
});
