import { TurnwiseError } from "@turnwise/transcript";
import { replyTo, type Script, type ScriptRequest } from "./script.ts";

/**
 * One script for each of several conversations that run at once. Each key is some text that the user said in that
 * conversation. The latest message that holds a key decides, and within a message the longest key.
 */
export function perConversation(scripts: Record<string, Script>): Script {
  const players = Object.entries(scripts)
    .map(([key, script]) => ({ key, script, played: 0 }))
    .sort((a, b) => b.key.length - a.key.length);
  return (request) => {
    for (const text of saidIn(request).reverse()) {
      const player = players.find(({ key }) => text.includes(key));
      if (player) return replyTo(player.script, request, player.played++);
    }
    throw new TurnwiseError({
      code: "bad-request",
      problem: `No script is for the conversation with the message ${JSON.stringify(request.prompt.slice(0, 80))}.`,
      remedy: "Give `perConversation` a key that one of its messages holds.",
    });
  };
}

function saidIn({ messages }: ScriptRequest): string[] {
  return messages.flatMap((message) =>
    message.role === "user" ? message.parts.flatMap((part) => (part.type === "text" ? part.text : [])) : [],
  );
}
