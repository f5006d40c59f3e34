/** What `@turnwise/core` is built from. It changes with core, and is not for hosts. */
export { isDeepStrictEqual } from "../builtins.ts";
export { roundedNumberIn } from "../long-integers.ts";
export { describeGrant } from "../policy/grant-keys.ts";
export { checkRemember, grantedBy } from "../policy/grants.ts";
export { Policy } from "../policy/policy.ts";
export { FILES_THAT_RUN_LATER } from "../policy/runs-later.ts";
export { hasRefinements, toJsonSchema, validatorFor } from "../schema.ts";
export { MAX_DEPTH, normalizeResult, outputText, withinDepth } from "../tool-result.ts";
export { untilAborted } from "./abort.ts";
export { readableDiffs } from "./diffs.ts";
export {
  type ApprovalDraft,
  admit,
  type CallPort,
  type Candidate,
  denialText,
  type Resolution,
  type ResultDraft,
  verdictFrom,
} from "./gate.ts";
export { distinct, Registry } from "./registry.ts";
export { runCall } from "./run-call.ts";
