// Installs llama.cpp's server. It runs the chat model that `ollama.mjs` converts.
import { installFromConda } from "./support/conda.mjs";

installFromConda({ name: "llama", spec: "llama.cpp=9222=cpu*", program: "llama-server" });
