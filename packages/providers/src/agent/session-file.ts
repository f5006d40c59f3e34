import { createReadStream } from "node:fs";
import { maxLineLength, parseObject, splitLines } from "@turnwise/process";
import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";

/**
 * Visits each object of a JSON-lines file. It passes over a broken line, and tells `onDamage` unless that is the last,
 * which may still be being written.
 */
export async function readJsonLines(
  path: string,
  visit: (entry: JsonObject) => void,
  { onDamage, ...range }: { start?: number; end?: number; onDamage?(): void } = {},
): Promise<void> {
  let damaged = false;
  const read = splitLines(
    (line) => {
      const entry = parseObject(line);
      if (damaged) onDamage?.();
      damaged = !entry;
      if (entry) visit(entry);
    },
    () => {
      const problem = `${path} has a line of more than ${maxLineLength} characters.`;
      throw new TurnwiseError({ code: "invalid-input", problem, remedy: "Load another session." });
    },
  );
  for await (const chunk of createReadStream(path, range)) read(chunk);
  read(Buffer.from("\n"));
}

/**
 * Makes neutral history of messages as an agent stored them: the pieces of one answer are joined, and each call is
 * followed by exactly one result, which gets the call's name.
 */
export function pairCalls(stored: readonly Message[]): Message[] {
  const joined: Message[] = [];
  const results = new Map<string, Extract<Message, { role: "tool" }>[]>();
  for (const message of stored) {
    const last = joined.at(-1);
    if (message.role === "assistant" && last?.role === "assistant") {
      last.text = [last.text, message.text].filter(Boolean).join("\n\n");
      last.calls.push(...message.calls);
    } else {
      joined.push(message.role === "assistant" ? { ...message, calls: [...message.calls] } : message);
    }
    // Some servers use one id for several calls.
    if (message.role === "tool") results.set(message.callId, [...(results.get(message.callId) ?? []), message]);
  }
  const missing = { role: "tool", text: "Interrupted. It may have partly run.", isError: true } as const;
  return joined.flatMap((message): Message[] => {
    if (message.role !== "assistant") return message.role === "user" ? [message] : [];
    return [
      message,
      ...message.calls.map(({ id, name }) => ({ ...(results.get(id)?.shift() ?? missing), callId: id, name })),
    ];
  });
}

export function sessionNotFound(agent: string, sessionId: string): TurnwiseError {
  const problem = `${agent} has no session ${JSON.stringify(sessionId)}.`;
  return new TurnwiseError({ code: "not-found", problem, remedy: "List its sessions to find the id." });
}

/** Core answers this by seeding a new session. */
export function sessionLost(problem: string, cause?: unknown): TurnwiseError {
  const remedy = "Start a new session from the conversation's history.";
  return new TurnwiseError({ code: "session-lost", problem, remedy, cause });
}
