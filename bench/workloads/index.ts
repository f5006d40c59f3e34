/** What is compared, and with what targets. */
export const wires = ["chat", "anthropic", "responses"] as const;
export type Wire = (typeof wires)[number];

export interface Workload {
  name: string;
  detail: string;
  /** A key of `scripts.mjs`. */
  script: string;
  turns?: number;
  /** The name that Turnwise asks for. With a real one, it also looks up the price and the window. */
  model?: string;
  /** Counts the import and the first turn, in place of warming up. */
  cold?: boolean;
  /** So quick that the peers run it in every round. */
  quick?: boolean;
  /** The most CPU that SQLite may take, as a ratio to the limit. It must also beat every peer. */
  target?: number;
  /** Adds a row for peak memory. */
  memory?: boolean;
}

export interface Subject {
  name: string;
  kind: "limit" | "memory" | "sqlite" | "peer";
  /** Relative to this folder. */
  client: string;
  lacks?: Wire;
}

export const workloads: Workload[] = [
  { name: "Burst", detail: "100,000 deltas of 4 characters", script: "burst", target: 1.5 },
  { name: "Arguments", detail: "1 MB in 20-byte pieces", script: "arguments", target: 1.5 },
  { name: "Paced", detail: "2,000 deltas, 1 ms apart", script: "paced", target: 1.4 },
  { name: "Long loop", detail: "500 tool steps, 1 KB results", script: "long-loop", target: 1.2 },
  {
    name: "Crowd",
    detail: "1,000 turns at once, each of 200 deltas 20 ms apart",
    script: "crowd",
    turns: 1000,
    target: 1.25,
    memory: true,
  },
  { name: "Cold", detail: "import and first turn", script: "short", cold: true, quick: true, target: 1.3 },
];

export const subjects: Subject[] = [
  { name: "Limit", kind: "limit", client: "./limit.mjs" },
  { name: "Turnwise, memory", kind: "memory", client: "./turnwise.mjs" },
  { name: "Turnwise, SQLite", kind: "sqlite", client: "./turnwise.mjs" },
  { name: "AI SDK", kind: "peer", client: "../peers/ai-sdk.mjs" },
  { name: "pi", kind: "peer", client: "../peers/pi.mjs" },
  { name: "OpenAI Agents", kind: "peer", client: "../peers/openai-agents.mjs", lacks: "anthropic" },
  // Its Anthropic adapter does not accept this version of its core.
  { name: "TanStack AI", kind: "peer", client: "../peers/tanstack.mjs", lacks: "anthropic" },
];
