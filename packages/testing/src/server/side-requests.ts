import type { ScriptRequest } from "../script.ts";

/** The answer to a request that an agent makes for its own purposes, or `undefined` for one of the conversation. */
export function sideReply({ wire, instructions, prompt, tools, raw }: ScriptRequest): string | undefined {
  if (tools.length > 0) return undefined;
  // OpenCode names its sessions.
  if (instructions.startsWith("You are a title generator")) return "Scripted session";
  // So does Droid.
  if (instructions.includes("You are a helper that generates concise session titles")) return "Scripted session";
  // Claude Code tries a model whose name it does not know.
  if (wire === "anthropic" && raw.headers["x-claude-code-session-id"] && !raw.body.stream && prompt === "Hi")
    return "Hi";

  // Gemini CLI chooses a model, and asks who should speak next.
  const asked = raw.body.generationConfig?.responseJsonSchema?.properties ?? {};
  if (asked.next_speaker) return JSON.stringify({ reasoning: "Scripted", next_speaker: "user" });
  if (asked.model_choice) return JSON.stringify({ reasoning: "Scripted", model_choice: "pro" });
  if (asked.complexity_score) return JSON.stringify({ complexity_reasoning: "Scripted", complexity_score: 100 });
  return undefined;
}
