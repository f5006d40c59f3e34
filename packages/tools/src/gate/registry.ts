import { TurnwiseError } from "@turnwise/transcript";
import type { Tool } from "@turnwise/transcript/plugin";

/** The host's tools, and named sets of them. */
export class Registry {
  readonly #byName = new Map<string, Tool>();
  /** Made when it is first needed after a change. A list that was handed out never changes. */
  #all: readonly Tool[] | undefined;
  readonly #sets: Map<string, readonly string[]>;

  constructor(tools: readonly Tool[] = [], sets: Record<string, readonly string[]> = {}) {
    for (const tool of tools) this.add(tool);
    this.#sets = new Map(Object.entries(sets));
  }

  get all(): readonly Tool[] {
    this.#all ??= [...this.#byName.values()];
    return this.#all;
  }

  has(tool: Tool): boolean {
    return this.#byName.get(tool?.name) === tool;
  }

  /** Returns the function that removes it again. */
  add(tool: Tool): () => void {
    addTo(this.#byName, tool);
    this.#all = undefined;
    return () => {
      if (this.has(tool)) this.#byName.delete(tool.name);
      this.#all = undefined;
    };
  }

  /** Picks by name, by set, or by a prefix such as `fs_*`. `missing` is the plain names that matched nothing. */
  select(names: readonly string[], from: readonly Tool[] = this.all): { tools: Tool[]; missing: string[] } {
    const patterns = names.flatMap((name) => this.#sets.get(name) ?? name);
    const prefixes = patterns.flatMap((pattern) => (pattern.endsWith("*") ? pattern.slice(0, -1) : []));
    const plain = new Set(patterns.filter((pattern) => !pattern.endsWith("*")));
    const tools = from.filter(({ name }) => plain.has(name) || prefixes.some((prefix) => name.startsWith(prefix)));
    for (const { name } of tools) plain.delete(name);
    return { tools, missing: [...plain] };
  }
}

/** Throws unless each is a tool with a name of its own. One tool listed twice counts once. */
export function distinct(tools: readonly Tool[]): Tool[] {
  const byName = new Map<string, Tool>();
  for (const tool of tools) addTo(byName, tool);
  return [...byName.values()];
}

function addTo(byName: Map<string, Tool>, tool: Tool): void {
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
