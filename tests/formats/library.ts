// What the knowledge fixtures hold.
import { Orchestrator } from "@turnwise/core";
import { knowledge } from "@turnwise/knowledge";

export const DOCUMENTS = [
  { name: "terms.md", data: "# Terms\n\n## Refunds\n\nA refund takes five days.\n" },
  { name: "korean.txt", data: "환불은 닷새가 걸립니다." },
  { name: "ligatures.txt", data: "The oﬃce certiﬁcates" },
];

const TOPICS = [/car|vehicle/i, /dog|puppy/i, /refund|money back/i];

export const embedder = {
  id: "topics",
  embed: async (texts: string[]) => texts.map((text) => [...TOPICS.map((topic) => Number(topic.test(text))), 0.01]),
};

export async function fillLibrary(index) {
  const library = knowledge({ index, embedder });
  const app = new Orchestrator({ providers: [], plugins: [library] });
  await library.documents.ingest(DOCUMENTS, { owner: "owner-1" });
  await library.documents.ingest({ name: "cars.txt", data: "Park the car in the yard." }, { collection: "office" });
  await library.memories.add("Has a dog", { owner: "owner-1" });
  await app.close();
}
