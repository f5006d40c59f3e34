export { type CallOf, type InputOf, isCallOf, isDeferred, type OutputOf } from "./calls.ts";
export { type ErrorCode, type ErrorInfo, errorInfo, isTurnwiseError, messageOf, TurnwiseError } from "./errors.ts";
export {
  type CompletionReason,
  type EventBody,
  type EventType,
  type FinishReason,
  isDelta,
  isSettled,
  isTurnEnd,
  type TurnwiseEvent,
} from "./events.ts";
export { type DeepPartial, parsePartial, partialOutput } from "./partial.ts";
export { answerInTime, closeProvider, unlessStalled } from "./patience.ts";
export { reduce } from "./reducer.ts";
export { resultOf, type TurnResult } from "./result.ts";
export { type ConversationState, type Entry, emptyState, type Trail, type TurnState } from "./state.ts";
export { addUsage, usageIn } from "./usage.ts";
export type {
  Action,
  Activity,
  Answer,
  ApprovalRequest,
  Artifact,
  Budget,
  CheckResult,
  CommandInfo,
  ContextUse,
  Diff,
  Effect,
  Grant,
  JsonObject,
  MediaPart,
  Notice,
  OpenRequest,
  Part,
  PlanEntry,
  Question,
  QuestionRequest,
  ResultAnswer,
  ResultRequest,
  Section,
  Settings,
  Source,
  TurnOptions,
  Usage,
  Verdict,
} from "./values.ts";
