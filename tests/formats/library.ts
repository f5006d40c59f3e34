// What the knowledge fixtures hold.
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
