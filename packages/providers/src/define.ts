import { TurnwiseError } from "@turnwise/transcript";
import type { AgentProvider, Coverage, ModelProvider, Provider } from "@turnwise/transcript/provider";

/** A model provider, of which only `id` and `step` are required. */
export interface ModelDefinition extends Partial<Omit<ModelProvider, "kind" | "capabilities">> {
  id: string;
  step: ModelProvider["step"];
  /** Default: `tools` and nothing else. */
  capabilities?: Partial<ModelProvider["capabilities"]>;
}

/** An agent provider, of which only `id` and `open` are required. */
export interface AgentDefinition extends Partial<Omit<AgentProvider, "kind" | "capabilities" | "coverage">> {
  id: string;
  open: AgentProvider["open"];
  /** Default: none. */
  capabilities?: Partial<AgentProvider["capabilities"]>;
  /** Default: `enforced` for `tool`, since host tools pass the gate in `callTool`, and `none` for the rest. */
  coverage?: Partial<Coverage>;
}

/** Makes a provider from a function that does one model call. By default it is available and lists no models. */
export function defineModel(definition: ModelDefinition): ModelProvider {
  return {
    ...withDefaults(definition, "step"),
    kind: "model",
    capabilities: { tools: true, images: false, files: false, output: false, ...definition.capabilities },
  };
}

/** Makes a provider from an agent that owns its loop. By default it is available and lists no models. */
export function defineAgent(definition: AgentDefinition): AgentProvider {
  const none = { level: "none" } as const;
  return {
    ...withDefaults(definition, "open"),
    kind: "agent",
    capabilities: {
      seed: false,
      resume: false,
      append: false,
      steer: false,
      tools: false,
      images: false,
      files: false,
      ...definition.capabilities,
    },
    coverage: {
      read: none,
      write: none,
      command: none,
      network: none,
      tool: { level: "enforced" },
      ...definition.coverage,
    },
  };
}

function withDefaults<Definition extends ModelDefinition | AgentDefinition>(
  definition: Definition,
  method: keyof Definition & string,
): Definition & Pick<Provider, "status" | "models"> {
  const { id, status = async () => ({ available: true }), models = async () => [] } = definition;
  if (typeof id !== "string" || !/^[^\s/]+$/.test(id)) {
    throw new TurnwiseError({
      code: "invalid-config",
      problem: `${JSON.stringify(id)} cannot be a provider's id, because it begins every model reference.`,
      remedy: "Give a name without slashes or spaces.",
    });
  }
  if (typeof definition[method] !== "function") {
    const problem = `The provider "${id}" has no \`${method}\`.`;
    throw new TurnwiseError({ code: "invalid-config", problem, remedy: `Give it a \`${method}\` function.` });
  }
  return { ...definition, status, models };
}
