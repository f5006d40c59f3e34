export { type Checkpoints, checkpoints, type PruneOptions } from "./checkpoints.ts";
export type { IsolatedFolder } from "./isolation.ts";
export type { CheckpointsOptions } from "./options.ts";
