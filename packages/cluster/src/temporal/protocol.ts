/** All that Temporal's history holds. None of it is content. */

export interface WorkflowInput {
  conversationId: string;
  leaseMs: number;
}

export interface Outcome {
  status: "idle" | "waiting" | "busy";
  wakeAt?: number;
  /** The task queue of the host that the next turn must run on. */
  hostQueue?: string;
}

export interface Activities {
  turnwiseAdvance(input: WorkflowInput): Promise<Outcome>;
}
