export { type TemporalOptions, temporalScheduler } from "./scheduler.ts";
export { type TemporalWorker, type TemporalWorkerOptions, temporalWorker, workflowsPath } from "./worker.ts";
