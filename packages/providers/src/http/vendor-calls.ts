/** What a vendor's own tools did, as events. */
import type { Activity } from "@turnwise/transcript";
import type { Emit } from "./answer.ts";
import { defined, listOf, objectOf, textOf } from "./json.ts";

export function callBegan(emit: Emit, id: string, name: string, input?: unknown): void {
  const { query, queries, url } = objectOf(input);
  const title = textOf(query ?? url) || listOf(queries).join(", ") || undefined;
  emit({
    type: "activity.upsert",
    activity: defined({ id, kind: kindOf(name), name, status: "running", input, title }),
  });
}

export function callEnded(emit: Emit, id: string, output: unknown, hasFailed = false): void {
  const status = hasFailed ? "failed" : "completed";
  emit({ type: "activity.upsert", activity: defined({ id, status, output: withoutBulk(output) }) });
}

/** `data` is base64. It is empty if the vendor gave only an address. */
export function madeFile(emit: Emit, mediaType: string, data: string): void {
  if (data === "") {
    const message = `The model made a file (${mediaType}), which is not kept: its bytes were not in the reply.`;
    emit({ type: "notice", code: "media-unsupported", level: "warning", message });
  } else emit({ type: "file", file: { type: mediaType.startsWith("image/") ? "image" : "file", mediaType, data } });
}

export function cited(emit: Emit, title: unknown, location: unknown): void {
  const [name, place] = [textOf(title), textOf(location) || undefined];
  if (name || place) emit(defined({ type: "source", title: name || (place as string), location: place }));
}

function kindOf(name: string): Activity["kind"] {
  return /search/i.test(name) ? "search" : /fetch|url_?context/i.test(name) ? "fetch" : "tool";
}

/** Encrypted pages and a file's bytes mean nothing to a reader. What the vendor wants back is kept with the step. */
function withoutBulk(output: unknown): unknown {
  const isBulk = (name: string, value: unknown): boolean =>
    /^encrypted/.test(name) || (name === "data" && typeof value === "string");
  const json = JSON.stringify(output, (name, value) => (isBulk(name, value) ? undefined : value));
  return json && JSON.parse(json);
}
