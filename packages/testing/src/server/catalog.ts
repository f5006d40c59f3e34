/** The routes that need no script: model lists, embeddings and token counts. */
import { createHash } from "node:crypto";
import type { WireName } from "../script.ts";
import { type Json, textOf } from "../wires/wire.ts";

export interface ServedModel {
  id: string;
  /** Default 128,000. */
  contextTokens?: number | undefined;
  /** As Ollama names them. Its wire refuses `tools` and `think` for a model that lacks them. Default: all. */
  capabilities?: string[] | undefined;
}

const dimensions = 64;
const created = "2025-01-01T00:00:00Z";

/** The answer's body, or `undefined` if there is no such route or model. */
export function catalogAnswer(wire: WireName, path: string, body: Json, models: Required<ServedModel>[]): unknown {
  const named = (name: string): Required<ServedModel> | undefined => models.find(({ id }) => id === name);
  const [, id] = /\/models\/([^:]+)$/.exec(path) ?? [];
  if (id) {
    const model = named(decodeURIComponent(id));
    return model && (wire === "gemini" ? listedByGoogle(model) : listed(model));
  }
  if (path.endsWith("/models") && wire === "gemini") return { models: models.map(listedByGoogle) };
  if (path.endsWith("/models")) return { object: "list", data: models.map(listed), has_more: false };
  if (path === "/api/version") return { version: "0.0.0-scripted" };
  if (path === "/api/tags")
    return { models: models.map(({ id }) => ({ name: id, model: id, modified_at: created, details: {} })) };
  if (path === "/api/show") {
    const model = named(body.model ?? body.name);
    const model_info = { "general.architecture": "scripted", "scripted.context_length": model?.contextTokens };
    return model && { capabilities: model.capabilities, details: {}, model_info };
  }
  if (path.endsWith("/count_tokens")) return { input_tokens: tokensIn(body) };
  if (path.endsWith(":countTokens")) return { totalTokens: tokensIn(body) };
  return embeddingAnswer(path, body);
}

function embeddingAnswer(path: string, body: Json): unknown {
  const googleVector = ({ content }: Json): object => ({ values: embed(textOf(content.parts)) });
  if (path.endsWith(":embedContent")) return { embedding: googleVector(body) };
  if (path.endsWith(":batchEmbedContents")) return { embeddings: body.requests.map(googleVector) };
  if (path !== "/api/embed" && !path.endsWith("/embeddings")) return undefined;

  const vectors = [body.input].flat().map(embed);
  const tokens = tokensIn(body.input);
  if (path === "/api/embed") return { model: body.model, embeddings: vectors, prompt_eval_count: tokens };
  const encode = (vector: number[]): unknown =>
    body.encoding_format === "base64" ? Buffer.from(new Float32Array(vector).buffer).toString("base64") : vector;
  const data = vectors.map((vector, index) => ({ object: "embedding", index, embedding: encode(vector) }));
  return { object: "list", model: body.model, data, usage: { prompt_tokens: tokens, total_tokens: tokens } };
}

/** OpenAI and Anthropic list models at one path, so an entry has the fields of both. */
function listed({ id, contextTokens }: Required<ServedModel>): object {
  const forOpenai = { object: "model", created: Date.parse(created) / 1000, owned_by: "scripted" };
  return { id, ...forOpenai, type: "model", display_name: id, created_at: created, max_input_tokens: contextTokens };
}

function listedByGoogle({ id, contextTokens }: Required<ServedModel>): object {
  const supportedGenerationMethods = ["generateContent", "countTokens", "embedContent"];
  return { name: `models/${id}`, displayName: id, inputTokenLimit: contextTokens, supportedGenerationMethods };
}

function tokensIn(value: unknown): number {
  return Math.ceil(JSON.stringify(value).length / 4);
}

/** A unit vector of hashed words: texts that share words come out close. */
function embed(text: string): number[] {
  const vector = new Array<number>(dimensions).fill(0);
  for (const word of text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [""]) {
    const slot = createHash("sha256").update(word).digest().readUInt8(0) % dimensions;
    vector[slot] = (vector[slot] ?? 0) + 1;
  }
  const length = Math.hypot(...vector);
  return vector.map((count) => count / length);
}
