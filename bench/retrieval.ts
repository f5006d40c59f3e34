// Recall on real documents and embeddings, then search time over a large index.
//   node scripts/programs/transformers.mjs
//   node --conditions=@turnwise/source bench/retrieval.ts [chunks]
import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Embedder, knowledge, sqliteIndex } from "@turnwise/knowledge";
import { transformersEmbedder } from "@turnwise/knowledge/transformers";
import { embeddingModel } from "../tests/real/support/transformers.ts";
import { questions } from "./retrieval/questions.ts";

const CHUNKS = Number(process.argv[2] ?? 100_000);
const CHUNKS_PER_DOCUMENT = 100;
const TARGET_MS = 100;
const MODES = ["keyword", "vector", "hybrid"] as const;
const all = Object.values(questions).flat();

const real = transformersEmbedder({ model: embeddingModel });
const embedded = { query: new Map<string, Float32Array>(), passage: new Map<string, Float32Array>() };
const remembering: Embedder = {
  id: real.id,
  async embed(texts, options) {
    const known = embedded[options.purpose];
    for (const text of texts.filter((text) => !known.has(text)))
      known.set(text, Float32Array.from((await real.embed([text], options))[0] ?? []));
    return texts.map((text) => known.get(text) as Float32Array);
  },
};

const folder = mkdtempSync(join(tmpdir(), "turnwise-retrieval-"));
try {
  await measureRecall();
  await measureSpeed();
} finally {
  await real.close?.();
  rmSync(folder, { recursive: true });
}

function readmeOf(dependency: string): string {
  const root = join(import.meta.dirname, "..", "node_modules", dependency);
  return readFileSync(join(root, readdirSync(root).find((name) => /^readme\.md$/i.test(name)) ?? ""), "utf8");
}

function has(text: string, phrase: string): boolean {
  return text.toLowerCase().includes(phrase.toLowerCase());
}

async function measureRecall(): Promise<void> {
  const library = knowledge({ embedder: remembering });
  const files = [...new Set(all.map(([, name]) => name))].map((name) => ({
    name,
    mediaType: "text/markdown",
    data: readmeOf(name),
  }));
  assert((await library.documents.ingest(files)).every(({ status }) => status === "added"));
  console.log(
    `recall@5 over ${embedded.passage.size} chunks of ${files.length} READMEs (the share of questions answered in the first five)`,
  );

  for (const [kind, set] of Object.entries({ ...questions, all })) {
    // A dependency's README may change with its version.
    const answerable = set.filter(([, name, phrase]) => has(readmeOf(name), phrase));
    assert(answerable.length > set.length * 0.8, "Too many labels are out of date.");
    const figures = [];
    for (const mode of MODES) {
      let answered = 0;
      for (const [question, name, phrase] of answerable) {
        const { passages } = await library.documents.search(question, { mode });
        if (passages.some(({ title, text }) => title === name && has(text, phrase))) answered++;
      }
      figures.push(`${mode} ${(answered / answerable.length).toFixed(2)}`);
    }
    console.log(`  ${kind} (${answerable.length} of ${set.length} questions): ${figures.join(", ")}`);
  }
  await library.close();
}

/** Embedding this many chunks would take hours, so each joins the halves of two real ones, with a noisy blend of their vectors. */
async function measureSpeed(): Promise<void> {
  let seed = 1;
  const random = (): number => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  const sources = [...embedded.passage].map(([text, vector]) => ({
    text: text.replace(/\s+/g, " ").repeat(40),
    vector: unit(vector),
  }));
  const pick = (): (typeof sources)[number] => sources[Math.floor(random() * sources.length)] as never;
  const vectors: Float32Array[] = [];
  let pending: Float32Array[] = [];
  const embed: Embedder["embed"] = async (texts, options) =>
    options.purpose === "query" ? remembering.embed(texts, options) : pending.splice(0, texts.length);
  const path = join(folder, "index.db");
  const library = knowledge({ index: sqliteIndex(path), embedder: { id: "blend", embed }, minSimilarity: -1 });

  let ingestMs = 0;
  for (let document = 0; document < CHUNKS / CHUNKS_PER_DOCUMENT; document++) {
    const pairs = Array.from({ length: CHUNKS_PER_DOCUMENT }, () => [pick(), pick()] as const);
    pending = pairs.map(([a, b]) =>
      unit(a.vector.map((value, n) => value + (b.vector[n] as number) + (random() - 0.5) / 10)),
    );
    vectors.push(...pending);
    const data = pairs.map(([a, b]) => `${a.text.slice(0, 400)} ${b.text.slice(0, 400)}`).join("\n");
    const start = performance.now();
    await library.documents.ingest({ name: `${document}`, data });
    ingestMs += performance.now() - start;
    assert.equal(pending.length, 0);
  }
  console.log(`${vectors.length} chunks of 800 characters and 384 dimensions, all of one owner`);
  console.log(`  stored in ${(ingestMs / 1000).toFixed(1)} s, ${Math.round(statSync(path).size / 2 ** 20)} MiB`);

  for (const mode of MODES) {
    const times: number[] = [];
    const used = process.cpuUsage();
    for (const [question] of all) {
      const start = performance.now();
      const { passages, notices } = await library.documents.search(question, { mode });
      times.push(performance.now() - start);
      assert.deepEqual([passages.length, notices], [5, []], question);
    }
    const { user, system } = process.cpuUsage(used);
    times.sort((a, b) => a - b);
    const [median = 0, high = 0] = [0.5, 0.95].map((share) => times[Math.floor(times.length * share)]);
    const verdict = high < TARGET_MS ? "met" : "MISSED";
    console.log(
      `  ${mode}: median ${median.toFixed(1)} ms, p95 ${high.toFixed(1)} ms (target ${TARGET_MS} ms: ${verdict}); mean CPU ${((user + system) / 1000 / all.length).toFixed(1)} ms`,
    );
  }

  let agreed = 0;
  for (const [question] of all) {
    const query = embedded.query.get(question) as Float32Array;
    const scores = Float64Array.from(vectors, (vector) => dot(vector, query));
    const fifth = scores.toSorted().at(-5) as number;
    for (const { title, location } of (await library.documents.search(question, { mode: "vector" })).passages) {
      const chunk = Number(title) * CHUNKS_PER_DOCUMENT + Number(location?.replace("line ", "")) - 1;
      if ((scores[chunk] as number) >= fifth) agreed++;
    }
  }
  console.log(`  share of the exact five nearest that vector search finds: ${(agreed / all.length / 5).toFixed(2)}`);
  assert(agreed / all.length / 5 > 0.8);

  const removing = performance.now();
  assert.equal(await library.documents.remove((await library.documents.list({ limit: 1 })).map(({ id }) => id)), 1);
  console.log(`  erasing a document of ${CHUNKS_PER_DOCUMENT} chunks: ${(performance.now() - removing).toFixed(0)} ms`);

  const start = performance.now();
  for (const [question] of all) await real.embed([question], { purpose: "query" });
  console.log(
    `  not included above, embedding a question: ${((performance.now() - start) / all.length).toFixed(1)} ms`,
  );
  await library.close();
}

function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let n = 0; n < a.length; n++) sum += (a[n] as number) * (b[n] as number);
  return sum;
}

function unit(vector: Float32Array): Float32Array {
  const length = Math.sqrt(dot(vector, vector));
  return vector.map((value) => value / length);
}
