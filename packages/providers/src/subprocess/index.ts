/** What the agent adapters share. It is not a public entry point. */
export { agentError, classify, type Failure } from "./classify.ts";
export { parseObject, splitLines } from "./lines.ts";
export { locate } from "./locate.ts";
export { type AgentOptions, type Environment, environmentOf, type Program } from "./options.ts";
export { checkDirectory, type Subprocess, startProcess, within } from "./process.ts";
export { redact } from "./redact.ts";
export type { WaitOptions } from "./replies.ts";
export { programStatus, runProgram } from "./status.ts";
