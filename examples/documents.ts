// Answers from a folder of documents, with citations, and remembers what you say of yourself from run to run.
//   npm install --no-save @huggingface/transformers
//   node examples/documents.ts --model qwen3 --folder docs "How do I deny a command?"
import { join } from "node:path";
import { parseArgs } from "node:util";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { citations, knowledge, sqliteIndex } from "@turnwise/knowledge";
import { transformersEmbedder } from "@turnwise/knowledge/transformers";
import { openaiCompatible } from "@turnwise/providers/openai";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    folder: { type: "string" },
    owner: { type: "string", default: "me" },
    data: { type: "string", default: ".turnwise" },
    url: { type: "string", default: "http://localhost:11434/v1" },
    model: { type: "string" },
    embedder: { type: "string" },
  },
});
const { folder, owner, data, url, model, embedder } = values;

const library = knowledge({
  index: sqliteIndex(join(data, "knowledge.db")),
  embedder: transformersEmbedder({ model: embedder }),
  memory: { model: "local" },
});
const app = new Orchestrator({
  providers: [openaiCompatible({ id: "local", baseURL: url, model })],
  store: sqliteStore(join(data, "documents-chats.db")),
  plugins: [library],
});
app.on("notice", ({ message }) => console.error(message));

try {
  for (const { title, error } of folder ? await library.documents.ingest(folder, { owner }) : []) {
    if (error) console.error(`${title}: ${error.message}`);
  }
  const chat = app.conversation({ owner });
  const answer = await chat.send(positionals.join(" ")).text();
  console.log(answer);
  for (const { id, title, location } of citations(answer, await chat.events())) {
    console.log(`[${id}] ${[title, location].filter(Boolean).join(", ")}`);
  }
} finally {
  // This waits for the memories of the turn to be stored.
  await app.close();
}
