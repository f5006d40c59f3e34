import type { Plugin } from "@turnwise/core";
import { promptAssembly } from "@turnwise/core/prompt";
import type { Provider } from "@turnwise/transcript/provider";
import { areAllAgents } from "./references.ts";

/** Tells a model of its folder and the `AGENTS.md` there. An agent finds both by itself. */
export function projectPrompt(providers: readonly Provider[]): Plugin {
  // Asked for a report, `run` should print it and not write a file.
  const prompt = promptAssembly({ without: ["steps", "file"] });
  return {
    ...prompt,
    sections: (given, turn) =>
      areAllAgents(turn.model, providers) ? given : (prompt.sections?.(given, turn) ?? given),
  };
}
