/** What a gateway and its clients send each other. `api/openapi.json` describes the routes. */
import type { ErrorInfo } from "./errors.ts";
import type { TurnwiseEvent } from "./events.ts";
import type { ModelInfo, ProviderStatus } from "./provider.ts";
import type { ConversationState } from "./state.ts";
import type { ConversationInfo } from "./store.ts";
import type { Settings } from "./values.ts";

/** A client's choices for a turn. */
export interface SessionConfig {
  /** A model reference, or a list to fall back through. */
  model?: string | string[];
  settings?: Pick<Settings, "effort" | "mode" | "temperature" | "maxOutputTokens">;
  /** Names of the host's tools or tool sets. Absent means all that the host offers. */
  tools?: string[];
  /** Only in a saved config, where it holds for every client's turns. `auto` is for the holder of the gateway's token. */
  trust?: "ask" | "read-only" | "auto";
}

/** A conversation as clients see it. The host's `metadata` stays on the server. */
export interface ConversationSummary extends Omit<ConversationInfo, "metadata" | "hidden"> {
  /** What later turns use, unless they say otherwise. */
  config: SessionConfig;
  /** Set if it is a later version of a chat: the id of that chat's first conversation. */
  rootId?: string;
}

/** A conversation that carries a chat on from an edited or regenerated message. */
export interface Version {
  conversationId: string;
  /** The conversation that it was copied from. */
  sourceId: string;
  /** Where it differs: after this turn, or with `null` from the start. Absent if it began as a whole copy. */
  afterTurnId?: string | null;
}

/** A provider as clients see it. The gateway remembers its status and models for a minute. */
export interface ProviderSummary extends ProviderStatus {
  id: string;
  name: string;
  kind: "model" | "agent";
  /** Empty when it is unavailable, or cannot list them. */
  models: ModelInfo[];
  modes: string[];
  accepts: { tools: boolean; images: boolean; files: boolean };
  /** Whether it keeps sessions of its own that can be listed and opened. */
  hasSessions: boolean;
  /** It is still being asked: it has stalled, or the list did not wait. Until its first answer, it is not `available`. */
  pending?: true;
}

/** An agent's own session, a conversation that is on that agent, or one that is both. */
export interface SessionSummary {
  agentId: string;
  sessionId?: string;
  /** Absent until the session is opened. */
  conversationId?: string;
  title?: string;
  cwd?: string;
  running: boolean;
  startedAt?: number;
  updatedAt?: number;
}

/** One `data:` line of a stream. In a stream of several conversations, each has a `conversationId`, or its `event` has. */
export type Frame = FrameBody & { conversationId?: string };

type FrameBody =
  /** `state` is absent when the client's cursor was good, and `conversation` while nothing has been sent to it. */
  | { type: "snapshot"; conversation?: ConversationSummary; state?: ConversationState }
  | { type: "native_event"; event: TurnwiseEvent }
  /** Its title, config or status changed. */
  | { type: "conversation"; conversation: ConversationSummary }
  /** The last frame of a stream that cannot go on or, with `conversationId`, of that conversation. */
  | { type: "error"; error: ErrorInfo };

/** HTTP over a `MessagePort`. A body moves one chunk for each `pull`, so a slow reader holds back the sender. */
export type PortMessage = { turnwise: 1; id: string } & (
  | { type: "request"; method: string; path: string; headers: Record<string, string>; body?: string }
  | { type: "pull" | "abort" | "end" | "error" }
  | { type: "response"; status: number; headers: Record<string, string> }
  | { type: "chunk"; bytes: Uint8Array }
);
