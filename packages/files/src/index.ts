export { type Checkpoints, checkpoints, type PruneOptions } from "./checkpoints.ts";
export type { IsolatedFolder } from "./isolated/remove.ts";
export type { CheckpointsOptions } from "./options.ts";
