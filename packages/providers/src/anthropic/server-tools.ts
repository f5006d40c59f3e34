import type { JsonObject } from "@turnwise/transcript";
import type { Emit } from "../http/answer.ts";
import { listOf, objectOf, parseJson, textOf } from "../http/json.ts";
import { callBegan, callEnded, cited } from "../http/vendor-calls.ts";
import type { Watcher } from "../http/vendor-options.ts";

/** Reports the server tools' calls and the citations in one reply of the Messages API. */
export function serverTools(emit: Emit): Watcher {
  /** The calls whose input is still streaming, by their place in the reply. */
  const streaming = new Map<unknown, { id: string; name: string; json: string }>();

  function cite(citation: unknown): void {
    const { title, document_title, url, source } = objectOf(citation);
    cited(emit, title ?? document_title, url ?? source);
  }

  function start(index: unknown, block: JsonObject): void {
    if (block.type === "server_tool_use" || block.type === "mcp_tool_use") {
      const call = { id: textOf(block.id), name: textOf(block.name), json: "" };
      streaming.set(index, call);
      callBegan(emit, call.id, call.name, block.input);
    } else if (block.tool_use_id) {
      const hasFailed = block.is_error === true || textOf(objectOf(block.content).type).endsWith("_error");
      callEnded(emit, textOf(block.tool_use_id), block.content, hasFailed);
    }
    listOf(block.citations).forEach(cite);
  }

  return (frame) => {
    const call = streaming.get(frame.index);
    if (frame.type === "content_block_start") start(frame.index, objectOf(frame.content_block));
    else if (frame.type === "message")
      listOf(frame.content).forEach((block, index) => void start(index, objectOf(block)));
    else if (frame.type === "content_block_stop" && call?.json)
      callBegan(emit, call.id, call.name, parseJson(call.json));
    else if (frame.type === "content_block_delta") {
      const { partial_json, citation } = objectOf(frame.delta);
      if (call) call.json += textOf(partial_json);
      if (citation) cite(citation);
    }
  };
}
