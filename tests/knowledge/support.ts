import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type KnowledgeOptions, knowledge } from "@turnwise/knowledge";
import { onTestFinished } from "vitest";

export function folder(files: Record<string, string | Uint8Array> = {}) {
  const root = mkdtempSync(join(tmpdir(), "turnwise-knowledge-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  for (const [name, data] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), data);
  }
  return root;
}

export function library(options: KnowledgeOptions = {}) {
  const plugin = knowledge(options);
  onTestFinished(() => plugin.close());
  return plugin;
}

export const bytesIn = (root: string) =>
  readdirSync(root)
    .map((name) => readFileSync(join(root, name), "latin1"))
    .join("");

const TOPICS = [/\b(car|vehicle)/i, /\b(dog|puppy)/i, /\b(refund|money back)/i];

/** Knows a few synonyms, so that a test can tell a match by meaning from one by keyword. */
export function topicEmbedder(id = "topics", padding = 0) {
  const seen: string[] = [];
  return {
    id,
    seen,
    async embed(texts: string[], options?: { purpose: string }) {
      seen.push(...texts);
      const rest = options?.purpose === "query" ? [0.01, 0] : [0, 0.01];
      return texts.map((text) => [
        ...TOPICS.map((topic) => Number(topic.test(text))),
        ...rest,
        ...Array(padding).fill(0),
      ]);
    },
  };
}
