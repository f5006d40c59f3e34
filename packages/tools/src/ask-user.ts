import type { Tool } from "@turnwise/transcript/plugin";
import { defineTool } from "./define-tool.ts";

/** The `ask_user` tool. Its question goes to the orchestrator's `ask` hook, or to the inbox. */
export function askUser(): Tool {
  return defineTool({
    name: "ask_user",
    description: "Ask the user a question and wait for the answer. Use it only when you cannot go on without one.",
    input: {
      type: "object",
      properties: {
        question: { type: "string", minLength: 1 },
        options: { type: "array", items: { type: "string" }, maxItems: 12, description: "Answers to choose from" },
      },
      required: ["question"],
    },
    // This lets a turn give up its process while the question waits.
    idempotent: true,
    async execute(input, { ask }) {
      const { question, options } = input as { question: string; options?: string[] };
      const answers = await ask([{ text: question, ...(options && { options: options.map((label) => ({ label })) }) }]);
      return answers?.[0]?.join(", ") || "The user did not answer. Go on with your best judgement, or stop.";
    },
  });
}
