import type { z } from "zod";
import type { Limits } from "../options.ts";
import { refusal } from "./errors.ts";

/** Reads no more than the limit, whatever `Content-Length` claims. */
export async function readBytes(request: Request, { bodyBytes }: Limits): Promise<Uint8Array<ArrayBuffer>> {
  const tooLarge = (): Error =>
    refusal("too-large", `The body is over ${bodyBytes} bytes.`, "Send less, or raise `limits.bodyBytes`.");
  if (Number(request.headers.get("content-length")) > bodyBytes) throw tooLarge();
  if (request.bodyUsed)
    throw refusal("invalid-config", "The body was read before the gateway got it.", "Mount it before any body parser.");
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.length;
    if (size > bodyBytes) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** An empty body counts as `{}`. */
export async function readJson(request: Request, limits: Limits): Promise<unknown> {
  const bytes = await readBytes(request, limits);
  if (isDeeperThan(bytes, limits.depth))
    throw refusal("invalid-input", `The body nests over ${limits.depth} deep.`, "Flatten it, or raise `limits.depth`.");
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes) || "{}");
  } catch {
    throw refusal("invalid-input", "The body is not JSON in UTF-8.", "Send a JSON object.");
  }
}

const [quote, backslash, openBracket, closeBracket, openBrace, closeBrace] = [34, 92, 91, 93, 123, 125];

/** Looks before parsing, so that a body of brackets alone is refused at its start. */
function isDeeperThan(bytes: Uint8Array, limit: number): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === quote) inString = !inString;
    else if (inString) at += byte === backslash ? 1 : 0;
    else if (byte === closeBracket || byte === closeBrace) depth--;
    else if ((byte === openBracket || byte === openBrace) && ++depth > limit) return true;
  }
  return false;
}

export function validated<Value>(schema: z.ZodType<Value>, value: unknown, place: string): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues
    .slice(0, 3)
    .map(({ path, message }) => `${[place, ...path].join(".")}: ${message.slice(0, 200)}`);
  throw refusal("invalid-input", `${problems.join("; ")}.`, "GET /api/openapi.json describes each route.");
}
