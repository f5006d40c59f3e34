import type { Tool } from "@turnwise/tools";
import type { ModelReference } from "../options.ts";

/** A specialist. It sees its task and the turn's instructions, and nothing else of the conversation. */
export interface Role {
  /** Any model or agent. */
  model: ModelReference;
  /** Tells the planner what to hand to it. */
  description: string;
  instructions?: string;
  /** Names or sets among the turn's tools, and tools of its own. Default: all of the turn's. */
  tools?: readonly (string | Tool)[];
  /** Rounds of tool calls. Default: 3 for a model in a plan, and the turn's `maxSteps` otherwise. */
  maxSteps?: number;
  /** Denies its writes, and all commands but `readOnlyCommands`, whatever the policy says. Use `tools` to keep others from it. */
  readOnly?: boolean;
  /** Gives it the images of the user's message with each task. */
  images?: boolean;
}

/** `team()` throws `invalid-config` if these are malformed. Model references are resolved when a turn needs them. */
export interface TeamOptions {
  /** `model: "<id>"` selects the team. */
  id: string;
  /** It has the conversation, and its words are the answer. To `delegate`, it must be able to call tools. */
  planner: ModelReference | Omit<Role, "description" | "images">;
  roles: Record<string, Role>;
  /** `delegate` (the default) lets the planner hand out tasks as it goes. `plan` asks it for all of them first. */
  strategy?: "delegate" | "plan";
  /** The role that works alone when no valid plan can be had. Default: the planner. */
  solo?: string;
  /** Workers at once, clamped to between 1 and 16. Default 4. */
  concurrency?: number;
  /** Per turn. Past one of them, workers stop before their next step and the planner answers with what there is. */
  limits?: {
    /** Default 32. */
    workers?: number;
    /** Input and output together. Default 5 million. */
    tokens?: number;
    costUsd?: number;
  };
  /** No worker starts while less memory than this is available, a container's limit included. Default 256 MiB. */
  minFreeMemoryBytes?: number;
}

export const SHARED_OPTIONS = {
  id: true,
  planner: true,
  strategy: true,
  concurrency: true,
  limits: true,
  minFreeMemoryBytes: true,
} as const;
