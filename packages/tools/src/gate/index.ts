/** What `@turnwise/core` is built from. It changes with core, and is not for hosts. */
export { describeGrant, grantedBy } from "../policy/grants.ts";
export { Policy } from "../policy/policy.ts";
export { toJsonSchema, validatorFor } from "../schema.ts";
export { outputText } from "../tool-result.ts";
export { untilAborted } from "./abort.ts";
export { type ApprovalDraft, admit, type CallPort, type Candidate, type Resolution, runCall } from "./gate.ts";
export { distinct, Registry } from "./registry.ts";
