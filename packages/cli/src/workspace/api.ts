/** What the workspace's own routes send to its page. Types only, since the page imports them. */

import type { Budget, EventBody, Part, Usage } from "@turnwise/transcript";

export interface Project {
  name?: string;
  path: string;
}

/** Where a hosted service's key comes from. The key itself never leaves the server. */
export interface KeyStatus {
  id: string;
  variable: string;
  /** `project` is the `.env` or `.env.local` of the folder in which the command was started. */
  source?: "environment" | "keyring" | "project";
}

/** A folder of `[knowledge]`, and how its latest indexing stands. */
export interface IndexedFolder {
  path: string;
  isBusy: boolean;
  /** How many of its files have been looked at, out of `total`. */
  done: number;
  total: number;
  /** Once it is no longer busy: how many files are in the index, and how many were added, updated or removed. */
  documents: number;
  changed: number;
  problems: string[];
}

export interface WorkspaceInfo {
  /** The first is the folder in which the command was started. */
  projects: Project[];
  /** The folder that a new conversation with one of these agents starts in. */
  agents: { id: string; cwd?: string }[];
  /** The model of a new conversation, if the config names one. */
  model?: string;
  tour: { id: string; label: string; prompt: string; folder: string };
  files: { config: string; ignoredConfig?: string; store: string };
  mcp: { name: string; status: string; tools: string[]; problem?: string }[];
  documents: IndexedFolder[];
  /** The conversations whose last turn was cut off when Turnwise stopped. */
  interrupted: { id: string; turnId?: string; title?: string; cwd?: string; model?: string[] }[];
}

/** What a conversation's log does not say about it. */
export interface Standing {
  isFolderGone: boolean;
  /** The messages that wait for the running turn's next step. */
  steering: { id: string; input: Part[] }[];
  comparison?: Comparison;
}

/** One message that went to several agents. */
export interface Comparison {
  /** The conversation that its attempts are forks of. Only that one lists the `attempts`. */
  id: string;
  /** The conversation that it goes on from, if any. */
  fromId?: string;
  /** How many turns of that one each attempt starts with. */
  earlierTurns?: number;
  check?: string;
  attempts: string[];
}

/** What holds for a turn in a folder. Texts mark patterns with backticks. */
export interface InForce {
  rules: string[];
  limits: string[];
  isAlwaysConfined: boolean;
  /** Why Auto cannot work on this machine. */
  sandboxProblem?: string;
  isFolderTrusted: boolean;
}

/** What a conversation may spend. */
export interface Spending {
  /** Its own, if a program gave it one. */
  budget?: Budget;
  /** Those over all conversations, with what was used in each one's window. */
  limits: { windowMs: number; costUsd?: number; tokens?: number; used: Usage }[];
}

/** The tools and MCP servers that a conversation is not offered. */
export interface SwitchedOff {
  tools: string[];
  servers: string[];
}

export interface ToolList {
  tools: { name: string; server?: string }[];
  off: SwitchedOff;
}

/** One step of a conversation's files: what a turn's actions changed, an undo, a redo or a merge. */
export type FileStep = EventBody<"files.changed" | "files.undone" | "files.merged"> & { turnId?: string };

/** What the audit log shows beside a turn's calls. */
export interface TurnFacts {
  /** Its conversation's. */
  title?: string;
  /** Who was at work, latest first. */
  models: { since: number; model?: string }[];
  /** The ids of the calls that asked the user. */
  asked: string[];
}

export interface KeysInfo {
  hasKeyring: boolean;
  keys: KeyStatus[];
}

export interface SkillChip {
  name: string;
  description: string;
  enabled: boolean;
}

export interface FolderInfo {
  path: string;
  /** The paths of the folders in it. */
  children: string[];
}
