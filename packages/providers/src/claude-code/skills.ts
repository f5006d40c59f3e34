import { BoundedCache } from "@turnwise/transcript/cache";
import type { AgentProvider } from "@turnwise/transcript/provider";

/** One entry of `commands` in the reply to `initialize`. */
export interface Announced {
  name: string;
  description?: string;
  argumentHint?: string;
}

const CACHED_BYTES = 8 * 2 ** 20;
/** Its model is not offered these built-in ones, and the announcement does not say so. */
const TERMINAL_ONLY = new Set(["batch", "debug", "deep-research", "doctor", "run-skill-generator", "verify"]);

/**
 * The skills that Claude Code last announced in each folder, its own and its plugins' among them. Sent as a slash
 * command, one would run past the gate, so the model is asked to load it with its tool.
 */
export class AnnouncedSkills {
  readonly #byFolder = new BoundedCache<Announced[]>(CACHED_BYTES);

  set(cwd: string, skills: Announced[]): void {
    this.#byFolder.set(
      cwd,
      skills.filter(({ name }) => !TERMINAL_ONLY.has(name)),
    );
  }

  commandsFor(cwd: string): ReturnType<NonNullable<AgentProvider["commands"]>> {
    return (this.#byFolder.get(cwd) ?? []).map(({ name, description = "", argumentHint }) => ({
      name,
      description,
      hint: argumentHint,
      prompt: `Load the skill ${JSON.stringify(name)} with your Skill tool, and follow it.\n\n$ARGUMENTS`,
    }));
  }
}
