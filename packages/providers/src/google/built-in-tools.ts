import type { JsonObject } from "@turnwise/transcript";
import type { Emit } from "../http/answer.ts";
import { listOf, objectOf, textOf } from "../http/json.ts";
import { callBegan, callEnded, cited } from "../http/vendor-calls.ts";
import type { Watcher } from "../http/vendor-options.ts";

/** Reports the built-in tools' calls and the citations in one reply of Gemini. Searches are known only once they ran. */
export function builtInTools(emit: Emit): Watcher {
  /** Metadata may be repeated on later frames. */
  const reported = new Set<string>();

  function ran(name: string, input: JsonObject, hasFailed = false): void {
    const id = `${name} ${JSON.stringify(input)}`;
    if (reported.has(id)) return;
    reported.add(id);
    callBegan(emit, id, name, input);
    callEnded(emit, id, undefined, hasFailed);
  }

  function code({ executableCode, codeExecutionResult }: JsonObject): void {
    const { id, outcome, output } = objectOf(codeExecutionResult ?? executableCode);
    if (executableCode) callBegan(emit, textOf(id) || "code", "codeExecution", executableCode);
    if (codeExecutionResult) callEnded(emit, textOf(id) || "code", output, outcome !== "OUTCOME_OK");
  }

  return (frame) => {
    const { content, groundingMetadata, urlContextMetadata } = objectOf(listOf(frame.candidates)[0]);
    const { webSearchQueries, retrievalQueries, groundingChunks } = objectOf(groundingMetadata);
    for (const part of listOf(objectOf(content).parts)) code(objectOf(part));
    for (const query of listOf(webSearchQueries)) ran("googleSearch", { query });
    for (const query of listOf(retrievalQueries)) ran("retrieval", { query });
    for (const { retrievedUrl: url, urlRetrievalStatus } of listOf(objectOf(urlContextMetadata).urlMetadata).map(
      objectOf,
    ))
      ran("urlContext", { url }, urlRetrievalStatus !== "URL_RETRIEVAL_STATUS_SUCCESS");
    for (const { web, retrievedContext, maps } of listOf(groundingChunks).map(objectOf)) {
      const { title, uri } = objectOf(web ?? retrievedContext ?? maps);
      cited(emit, title, uri);
    }
  };
}
