import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames, givenOptions, type Optional, type OptionNames } from "@turnwise/transcript/options";
import type { AgentProvider, Coverage, ModelProvider, Provider } from "@turnwise/transcript/provider";

/** A model provider, of which only `id` and `step` are required. */
export interface ModelDefinition extends Optional<Omit<ModelProvider, "kind" | "capabilities">> {
  id: string;
  step: ModelProvider["step"];
  /** Default: `tools` and nothing else. */
  capabilities?: Optional<ModelProvider["capabilities"]> | undefined;
}

/** An agent provider, of which only `id` and `open` are required. */
export interface AgentDefinition extends Optional<Omit<AgentProvider, "kind" | "capabilities" | "coverage">> {
  id: string;
  open: AgentProvider["open"];
  /** Default: none. */
  capabilities?: Optional<AgentProvider["capabilities"]> | undefined;
  /** Default: `enforced` for `tool`, since host tools pass the gate in `callTool`, and `none` for the rest. */
  coverage?: Optional<Coverage> | undefined;
}

export const MODEL_CAPABILITIES: OptionNames<ModelProvider["capabilities"]> = {
  tools: true,
  images: true,
  files: true,
  output: true,
};

const AGENT_CAPABILITIES: OptionNames<AgentProvider["capabilities"]> = {
  seed: true,
  resume: true,
  append: true,
  steer: true,
  tools: true,
  images: true,
  files: true,
  modes: true,
  screen: true,
  needsFetch: true,
  needsSearch: true,
  sandbox: true,
  hidesSteps: true,
  reportsAfter: true,
};

/** `kind` is among them, so that one provider can be spread into the definition of another. */
const COMMON = {
  kind: true,
  id: true,
  name: true,
  status: true,
  models: true,
  contextTokens: true,
  pricing: true,
  secrets: true,
  close: true,
  capabilities: true,
} as const;

/** Makes a provider from a function that does one model call. By default it is available and lists no models. */
export function defineModel(definition: ModelDefinition): ModelProvider {
  checkOptionNames("defineModel()", definition, { ...COMMON, step: true, embed: true, vendorTools: true });
  checkOptionNames("`capabilities`", definition.capabilities, MODEL_CAPABILITIES);
  return {
    ...withDefaults(definition, "step"),
    kind: "model",
    capabilities: { tools: true, images: false, files: false, output: false, ...givenOptions(definition.capabilities) },
  };
}

/** Makes a provider from an agent that owns its loop. By default it is available and lists no models. */
export function defineAgent(definition: AgentDefinition): AgentProvider {
  checkOptionNames("defineAgent()", definition, {
    ...COMMON,
    open: true,
    coverage: true,
    costOf: true,
    roles: true,
    erase: true,
    sessions: true,
    commands: true,
  });
  checkOptionNames("`capabilities`", definition.capabilities, AGENT_CAPABILITIES);
  checkOptionNames("`coverage`", definition.coverage, {
    read: true,
    write: true,
    command: true,
    network: true,
    tool: true,
  });
  for (const [effect, entry] of Object.entries(definition.coverage ?? {})) {
    checkOptionNames(`The coverage of ${effect}`, entry, { level: true, gaps: true });
  }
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
      ...givenOptions(definition.capabilities),
    },
    coverage: {
      read: none,
      write: none,
      command: none,
      network: none,
      tool: { level: "enforced" },
      ...givenOptions(definition.coverage),
    },
  };
}

function withDefaults<Definition extends ModelDefinition | AgentDefinition>(
  definition: Definition,
  method: keyof Definition & string,
): ReturnType<typeof givenOptions<Definition>> & Pick<Provider, "status" | "models"> {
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
  return { ...givenOptions(definition), status, models };
}
