import { type ErrorInfo, type TurnResult, TurnwiseError } from "@turnwise/transcript";
import type { FileChange, Outcome } from "@turnwise/transcript/files";
import type { SessionConfig } from "@turnwise/transcript/gateway";
import type { RequestOptions } from "./http.ts";
import { type Input, toParts } from "./input.ts";

/** One turn, or one action. */
export interface TurnOrAction {
  turnId?: string;
  activityId?: string;
}

type Undone = Outcome & { undone: boolean; headMoved?: true };
type Attempt = { model: string; conversationId: string; result: TurnResult; changes: FileChange[] };
type CompareOptions = Omit<SessionConfig, "model"> & {
  models: string[];
  cwd?: string;
  readOnly?: boolean;
  expand?: boolean;
};

/** These need an orchestrator with `files`. A conflict is no error: it is in `conflicts`, and no file was touched. */
export interface FileCalls {
  /** What one action, one turn or the whole conversation did to the files. */
  changes(conversationId: string, query?: TurnOrAction): Promise<FileChange[]>;
  /** Takes those changes back, and keeps what came later. */
  undo(conversationId: string, what: TurnOrAction, options?: { preview?: boolean }): Promise<Undone>;
  /** Takes back the last undo. */
  redo(conversationId: string): Promise<Undone>;
  /** Applies an isolated conversation's changes to the project's files, or with `branch` commits them there. */
  merge(
    conversationId: string,
    options?: { branch?: string; message?: string },
  ): Promise<Outcome & { merged: boolean }>;
  /** Sends one message to each model, in isolated forks. Resolves when all have ended. */
  compare(conversationId: string, input: Input, options: CompareOptions): Promise<Attempt[]>;
}

export function fileCalls(
  request: <Result>(path: string, options: RequestOptions) => Promise<Result>,
  at: (conversationId: string) => string,
): FileCalls {
  return {
    changes: async (id, query) => (await request<{ changes: FileChange[] }>(`${at(id)}/changes`, { query })).changes,
    undo: (id, what, options) => request(`${at(id)}/undo`, { body: { ...what, ...options } }),
    redo: (id) => request(`${at(id)}/redo`, { body: {} }),
    merge: (id, body = {}) => request(`${at(id)}/merge`, { body }),
    async compare(id, input, options) {
      const body = { ...options, input: await toParts(input) };
      const answer = await request<{ attempts: Attempt[]; error?: ErrorInfo }>(`${at(id)}/compare`, { body });
      // A failure that comes late has the status 200.
      if (answer.error) throw TurnwiseError.from(answer.error);
      return answer.attempts;
    },
  };
}
