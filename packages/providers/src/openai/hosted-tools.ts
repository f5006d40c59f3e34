import type { JsonObject } from "@turnwise/transcript";
import type { Emit } from "../http/answer.ts";
import { listOf, objectOf, parseJson, textOf } from "../http/json.ts";
import { callBegan, callEnded, cited, madeFile } from "../http/vendor-calls.ts";
import type { Watcher } from "../http/vendor-options.ts";

/** The calls that OpenAI runs itself. It leaves the others, such as `function_call`, to its client. */
const hosted = /^(web_search|file_search|code_interpreter|image_generation|mcp)_call$/;

/** Reports the hosted tools' calls and the citations in one reply of the Responses API. */
export function hostedTools(emit: Emit): Watcher {
  const finished = new Set<unknown>();

  function begin(item: JsonObject): boolean {
    const type = hosted.exec(textOf(item.type))?.[1];
    if (type) callBegan(emit, textOf(item.id), textOf(item.name) || type, inputOf(item));
    return type !== undefined;
  }

  function finish(index: unknown, item: JsonObject): void {
    if (finished.has(index)) return;
    finished.add(index);
    for (const part of listOf(item.content)) for (const note of listOf(objectOf(part).annotations)) cite(emit, note);
    if (!begin(item)) return;
    const output = item.error ?? item.output ?? item.outputs ?? item.results ?? objectOf(item.action).sources;
    callEnded(emit, textOf(item.id), output, item.status === "failed" || Boolean(item.error));
    if (item.type === "image_generation_call" && item.result) madeImage(emit, item);
  }

  return (frame) => {
    if (frame.type === "response.output_item.added") begin(objectOf(frame.item));
    else if (frame.type === "response.output_item.done") finish(frame.output_index, objectOf(frame.item));
    else listOf(objectOf(frame.response ?? frame).output).forEach((item, index) => void finish(index, objectOf(item)));
  };
}

/** Chat completions have no form for a vendor's own calls, but they do for citations. */
export function chatTools(emit: Emit): Watcher {
  return (frame) => {
    const { delta, message } = objectOf(listOf(frame.choices)[0]);
    for (const note of listOf(objectOf(delta ?? message).annotations)) cite(emit, objectOf(note).url_citation);
  };
}

function madeImage(emit: Emit, { result, output_format }: JsonObject): void {
  const format = textOf(output_format) || "png";
  madeFile(emit, `image/${format === "svg" ? "svg+xml" : format}`, textOf(result));
}

function cite(emit: Emit, annotation: unknown): void {
  const { title, filename, url } = objectOf(annotation);
  cited(emit, title ?? filename, url);
}

function inputOf({ action, queries, code, arguments: json }: JsonObject): unknown {
  if (action) return { ...objectOf(action), sources: undefined };
  return queries ? { queries } : code ? { code } : parseJson(textOf(json));
}
