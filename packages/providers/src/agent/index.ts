/** What the agent adapters share. It is not a public entry point. */

export { checkMode, diffOf, ignoredSettings, nest, wholeHunk } from "./agent-events.ts";
export { agentError, classify, type Failure } from "./classify.ts";
export { secretsOf } from "./environment.ts";
export { foldersFrom, mayLoadInstructions } from "./instruction-files.ts";
export { parseObject, splitLines } from "./lines.ts";
export { locate } from "./locate.ts";
export { type AgentOptions, type Environment, environmentOf, homeOf, type Program } from "./options.ts";
export { presentText, replacedText } from "./present-text.ts";
export { checkDirectory, closedError, type Subprocess, startProcess, within } from "./process.ts";
export { redact } from "./redact.ts";
export type { WaitOptions } from "./replies.ts";
export { pairCalls, readJsonLines, sessionLost, sessionNotFound } from "./session-file.ts";
export { programStatus, runProgram } from "./status.ts";
export { isProjectTrusted } from "./trust.ts";
export { type Outcome, Turns } from "./turns.ts";
export { windowFrom } from "./window.ts";
