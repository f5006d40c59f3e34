/** What the agent adapters share. It is not a public entry point. */

export {
  checkDirectory,
  checkVersion,
  closedError,
  type Environment,
  environmentOf,
  locate,
  type Program,
  parseObject,
  programStatus,
  runProgram,
  type Subprocess,
  secretsOf,
  settlesWithin as within,
  splitLines,
  startProcess,
  statusAfter,
  type WaitOptions,
} from "@turnwise/process";
export { checkMode, diffOf, ignoredSettings, nest, wholeHunk } from "./agent-events.ts";
export { agentError, classify, type Failure } from "./classify.ts";
export { foldersFrom, mayLoadInstructions } from "./instruction-files.ts";
export { type AgentOptions, homeOf } from "./options.ts";
export { presentText, replacedText } from "./present-text.ts";
export { pairCalls, readJsonLines, sessionLost, sessionNotFound } from "./session-file.ts";
export { isProjectTrusted } from "./trust.ts";
export { type Outcome, Turns } from "./turns.ts";
export { windowFrom } from "./window.ts";
