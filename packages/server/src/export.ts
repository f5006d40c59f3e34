import type { Conversation } from "@turnwise/core";
import { download } from "./artifacts.ts";

/** Streams a conversation's export, without the host's `metadata`, which stays on the server. */
export async function exportResponse(chat: Conversation, format: "jsonl" | "markdown"): Promise<Response> {
  const pieces = chat.exportStream(format);
  // Read before the response begins, so that a log whose start cannot be read gets an error status.
  const first = (await pieces.next()).value ?? "";
  const body = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(Buffer.from(format === "jsonl" ? withoutMetadata(first) : first)),
    async pull(controller) {
      const { done, value } = await pieces.next();
      if (done) controller.close();
      else controller.enqueue(Buffer.from(value));
    },
    cancel: async () => void (await pieces.return()),
  });
  return download(body);
}

function withoutMetadata(headerLine: string): string {
  const header = JSON.parse(headerLine);
  return `${JSON.stringify({ ...header, conversation: { ...header.conversation, metadata: undefined } })}\n`;
}
