import { isDeepStrictEqual } from "node:util";
import type { JsonObject, MediaPart, Part } from "@turnwise/transcript";
import type { ToolResult } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { imageTypeOf, MAX_IMAGE_BYTES } from "../fs/images.ts";
import { toolResult } from "../tool-result.ts";

const MAX_TEXT_CHARACTERS = 100_000;
const MAX_ATTACHMENTS = 20;

const text = z.string().optional().catch(undefined);

/** The fields of every kind of content block, and of a resource's contents. */
const Block = z
  .object({
    type: text,
    text,
    data: text,
    blob: text,
    mimeType: text,
    uri: text,
    name: text,
    resource: z.unknown().optional(),
  })
  .catch({});

export function partsOf(blocks: unknown): Promise<Part[]> {
  return Promise.all((Array.isArray(blocks) ? blocks : []).map(partOf));
}

async function partOf(value: unknown): Promise<Part> {
  const block = Block.parse(value);
  if (block.type === "resource") return partOf({ ...Block.parse(block.resource), type: undefined });
  if (block.text !== undefined) return { type: "text", text: block.text };
  const note = (words: string): Part => ({ type: "text", text: `[${words}]` });
  if (block.type === "resource_link") return note(`Resource ${block.name ?? ""}: ${block.uri}`);

  const { mimeType = "application/octet-stream", data = block.blob } = block;
  if (data === undefined) return note(`Content of the unknown type "${block.type}" was left out.`);
  const bytes = Buffer.from(data, "base64");
  if (mimeType.startsWith("text/")) return { type: "text", text: bytes.toString() };
  const imageType = await imageTypeOf(bytes);
  if (bytes.length > MAX_IMAGE_BYTES || !(imageType || mimeType === "application/pdf")) {
    return note(`${block.uri ?? "Content"} (${mimeType}, ${bytes.length} bytes) cannot be shown to a model.`);
  }
  return { type: imageType ? "image" : "file", mediaType: imageType ?? mimeType, data: bytes.toString("base64") };
}

export async function resultOf({ content, structuredContent, isError }: JsonObject): Promise<ToolResult> {
  const parts = await partsOf(content);
  const texts = parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
  const media = parts.filter((part): part is MediaPart => part.type !== "text");
  if (structuredContent !== undefined && structuredContent !== null && !isRepeated(structuredContent, content, texts)) {
    const attached = new Set<unknown>(media.map(({ data }) => data));
    texts.push(JSON.stringify(structuredContent, (_key, value) => (attached.has(value) ? "[attached]" : value)));
  }
  let output = texts.join("\n").replaceAll("\0", "");
  if (output.length > MAX_TEXT_CHARACTERS) {
    const kept = output.slice(0, MAX_TEXT_CHARACTERS).toWellFormed();
    output = `${kept}\n[Cut: the result had ${output.length} characters. Ask for less at a time.]`;
  }
  if (media.length > MAX_ATTACHMENTS) output += `\n[Only ${MAX_ATTACHMENTS} of ${media.length} attachments are shown.]`;
  return toolResult({
    output: output || (media.length > 0 ? "[See the attachment.]" : "[No content.]"),
    isError: isError === true,
    ...(media.length > 0 && { attachments: media.slice(0, MAX_ATTACHMENTS) }),
  });
}

/** Many servers give one result twice: as text, and as structured content, bare or under a key such as `result`. */
function isRepeated(structured: unknown, content: unknown, texts: string[]): boolean {
  const parsed = texts.map(jsonOrText);
  const fields = Object.values(Object(structured));
  if (parsed.some((value) => isDeepStrictEqual(value, structured))) return true;
  if (fields.length !== 1 || texts.length === 0) return false;
  return [content, texts, parsed, ...texts, ...parsed].some((form) => isDeepStrictEqual(form, fields[0]));
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
