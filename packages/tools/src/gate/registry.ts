import { TurnwiseError } from "@turnwise/transcript";
import type { Tool } from "@turnwise/transcript/plugin";

/** The host's tools, and named sets of them. */
export class Registry {
  #tools: Tool[];
  readonly #sets: Map<string, readonly string[]>;

  constructor(tools: readonly Tool[] = [], sets: Record<string, readonly string[]> = {}) {
    this.#tools = distinct(tools);
    this.#sets = new Map(Object.entries(sets));
  }

  get all(): readonly Tool[] {
    return this.#tools;
  }

  /** Returns the function that removes it again. */
  add(tool: Tool): () => void {
    this.#tools = distinct([...this.#tools, tool]);
    return () => {
      this.#tools = this.#tools.filter((other) => other !== tool);
    };
  }

  /** Picks by name, by set, or by a prefix such as `fs_*`. `missing` is the plain names that matched nothing. */
  select(names: readonly string[], from: readonly Tool[] = this.#tools): { tools: Tool[]; missing: string[] } {
    const patterns = names.flatMap((name) => this.#sets.get(name) ?? name);
    const matches = (pattern: string, { name }: Tool): boolean =>
      pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
    return {
      tools: from.filter((tool) => patterns.some((pattern) => matches(pattern, tool))),
      missing: patterns.filter((pattern) => !pattern.endsWith("*") && !from.some((tool) => matches(pattern, tool))),
    };
  }
}

/** Throws unless each is a tool with a name of its own. One tool listed twice counts once. */
export function distinct(tools: readonly Tool[]): Tool[] {
  const byName = new Map<string, Tool>();
  for (const tool of tools) {
    if (typeof tool?.validate !== "function") {
      throw new TurnwiseError({
        code: "invalid-config",
        problem: "Something in `tools` is not a tool.",
        remedy: "Make each with defineTool(), and spread lists such as ...fileTools({ root }).",
      });
    }
    if ((byName.get(tool.name) ?? tool) !== tool) {
      throw new TurnwiseError({
        code: "duplicate-tool",
        problem: `Two tools are named "${tool.name}".`,
        remedy: "Rename or remove one of them.",
      });
    }
    byName.set(tool.name, tool);
  }
  return [...byName.values()];
}
