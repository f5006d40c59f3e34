import { knowledge } from "@turnwise/knowledge";
import { ollama } from "@turnwise/providers/ollama";
import { expect, onTestFinished, test } from "vitest";
import { open } from "../core/support.ts";
import { startOllama } from "./support/ollama.ts";

test("a provider's embeddings find a document that shares no word with the question", async () => {
  const server = await startOllama();
  onTestFinished(() => server.close());
  const library = knowledge({ embedder: `ollama/${server.embedder}` });
  open({ providers: [ollama({ baseURL: server.url })], plugins: [library] });
  await library.documents.ingest([
    { name: "a", data: "Cars go behind the warehouse." },
    { name: "b", data: "Refunds are paid within nine days." },
  ]);
  const found = await library.documents.search("When do I get my money back?", { limit: 1 });
  expect(found).toMatchObject({ passages: [{ title: "b" }], notices: [] });
});
