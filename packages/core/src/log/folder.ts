import type { EventBody } from "@turnwise/transcript";

const MAX_PATHS_NAMED = 50;

/** What the log says of the folder that a conversation works in. */
export class FolderState {
  /** The isolated folder, if the conversation has one. */
  workdir: string | undefined;
  /** The command that has to succeed there before the first turn. */
  setup: string | undefined;
  /** Changes to the files, such as an undo, that the next provider has yet to be told about. */
  news: string[] = [];
  /** The paths that snapshots are known to leave out. */
  uncovered: readonly string[] = [];

  apply(event: EventBody & { copied?: true; seq: number }): void {
    // A fork or an imported file does not choose a folder, or a command to run in it.
    if (event.copied && (event.type === "folder.isolated" || event.type === "files.seen")) return;
    if (event.type === "folder.isolated") {
      if (event.workdir !== this.workdir && event.seq > 1)
        this.news.push(`You now work in ${event.workdir}. Use it in place of any folder that earlier messages name.`);
      this.workdir = event.workdir;
      this.setup = event.setup;
    } else if (event.type === "files.undone") {
      const more = event.paths.length > MAX_PATHS_NAMED ? " and others" : "";
      const paths = `${JSON.stringify(event.paths.slice(0, MAX_PATHS_NAMED))}${more}`;
      const what = event.redo ? "has restored the changes that were undone in" : "has undone earlier changes to";
      this.news.push(`The user ${what} ${paths}. Read these files again before you rely on them.`);
    } else if (event.type === "files.seen") this.uncovered = event.uncovered?.map(({ path }) => path) ?? [];
    else if (event.type === "context.added" && event.sections.some(({ name }) => name === "folder")) this.news = [];
  }
}
