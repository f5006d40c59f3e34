import { isDeepStrictEqual } from "node:util";
import type { Part } from "@turnwise/transcript";
import { CONTINUE, type Message } from "@turnwise/transcript/provider";

export interface Report {
  role: string;
  task: string;
  text: string;
}

/** What a team had done when it was interrupted: the user's message, and the workers that finished after it. */
export function progressIn(history: readonly Message[]): { input: Part[]; reports: Report[] } {
  const isRequest = (message: Message): boolean =>
    message.role === "user" && !message.parts.some((part) => isDeepStrictEqual([part], CONTINUE));
  const start = history.findLastIndex(isRequest);
  const request = history[start];
  const since = history.slice(start + 1);
  const calls = new Map(
    since.flatMap((message) => (message.role === "assistant" ? message.calls : [])).map((call) => [call.id, call]),
  );
  const reports = since.flatMap((message) => {
    if (message.role !== "tool" || message.name !== "delegate" || message.isError) return [];
    return { ...(calls.get(message.callId)?.input as Omit<Report, "text">), text: message.text };
  });
  return { input: request?.role === "user" ? request.parts : [], reports };
}
