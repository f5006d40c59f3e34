/** What keeps snapshots of folders. `checkpoints()` in `@turnwise/files` implements it. */

/** Where a conversation works. Its snapshots are kept under its id, so they outlast a move of the folder. */
export interface Folder {
  conversationId: string;
  path: string;
}

/** What happened between two snapshots. With `paths`, only what happened to those. */
export interface Span {
  before: string;
  after: string;
  paths?: string[];
}

/** A folder's files at one moment. */
export interface Snapshot {
  /** The same files, with the same modes, give the same id. */
  id: string;
  /** The commit that the folder's repository is at, if it is in one. */
  head?: string;
  /** What is there, and is not in the snapshot. A folder stands for all that is in it. */
  uncovered: { path: string; reason: "ignored" | "too-large" | "nested-repository" | "unreadable" }[];
}

/** One file's change. `path` starts at the folder, with forward slashes. Binary and very large files have no `patch`. */
export interface FileChange {
  path: string;
  kind: "added" | "modified" | "deleted";
  patch?: string;
}

/** `paths` are the files that change, or would. With any `conflicts`, which are paths too, no file was touched. */
export interface Outcome {
  paths: string[];
  conflicts: string[];
}

/** Failures are coded: `files-unavailable`, `not-found` for a snapshot that is gone, and `conflict`. */
export interface Files {
  /** Where it keeps snapshots. Reading or writing there asks. Isolated folders are not under these. */
  readonly dataPaths?: readonly string[];
  /** If a snapshot fails, the turn goes on with a notice. Without this it fails. */
  readonly optional?: boolean;
  /** Calls may overlap, also from several processes. */
  snapshot(folder: Folder): Promise<Snapshot>;
  /** The paths that differ, and are covered by both snapshots. */
  paths(folder: Folder, span: Span): Promise<string[]>;
  /** What these spans, oldest first, did together. What happened between two of them is not in it. */
  changes(folder: Folder, spans: readonly Span[]): Promise<FileChange[]>;
  /** The bytes that the span left at `path`. `undefined` if it did not change that path, or left no plain file there. */
  read(folder: Folder, span: Span, path: string): Promise<Uint8Array | undefined>;
  /**
   * Takes back what the spans did and keeps what came later, wholly or not at all. `span` is what that did to the
   * folder. It is absent after a conflict or a `preview`.
   */
  revert(folder: Folder, spans: readonly Span[], options: { preview: boolean }): Promise<Outcome & { span?: Span }>;
  /**
   * Makes the conversation a folder of its own, and resolves to its path. It starts as `project` is now, or as the
   * snapshot `from` of another conversation, which is then copied. Asked again, it gives the same folder.
   */
  isolate(project: Folder, from?: { conversationId: string; snapshot: string }): Promise<string>;
  /**
   * Applies all that the isolated folder has and the project had not, since the last merge, three-way. With `branch`
   * it commits that there, and leaves the project's files alone. `workdir` names the folder, which a fork may share.
   */
  merge(project: Folder & { workdir?: string }, options: { branch?: string; message?: string }): Promise<Outcome>;
  /** Erases the snapshots. Resolves to the isolated folder if that is kept, because it has work that was not merged. */
  erase(conversationId: string): Promise<string[]>;
  close?(): Promise<void>;
}
