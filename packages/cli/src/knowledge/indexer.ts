import { existsSync } from "node:fs";
import type { IngestedFile, Knowledge } from "@turnwise/knowledge";
import { messageOf } from "@turnwise/transcript";
import type { IndexedFolder } from "../workspace/api.ts";

const MAX_PROBLEMS = 10;

/** Brings the index up to date with the folders of `[knowledge]`, and says how far it is. */
export class Indexer {
  folders: IndexedFolder[];
  readonly #documents: Knowledge["documents"];
  readonly #isDenied: (path: string) => Promise<boolean>;
  readonly #stop = new AbortController();
  #running: Promise<void> | undefined;

  constructor(documents: Knowledge["documents"], paths: string[], isDenied: (path: string) => Promise<boolean>) {
    this.#isDenied = isDenied;
    this.#documents = documents;
    this.folders = paths.map(waiting);
  }

  get isBusy(): boolean {
    return this.folders.some(({ isBusy }) => isBusy);
  }

  /** Joins a pass that is under way. It never rejects: what went wrong is in each folder's `problems`. */
  catchUp(onProgress?: (folder: IndexedFolder) => void): Promise<void> {
    this.#running ??= this.#pass(onProgress).finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  /** The files that were finished stay in the index. */
  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#running;
  }

  async #pass(onProgress?: (folder: IndexedFolder) => void): Promise<void> {
    const { signal } = this.#stop;
    this.folders = this.folders.map(({ path }) => waiting(path));
    for (const folder of this.folders) {
      try {
        if (!existsSync(folder.path)) throw new Error("There is no such folder. Check folders in turnwise.toml.");
        let denied = 0;
        const files = await this.#documents.ingest(folder.path, {
          collection: folder.path,
          signal,
          exclude: async (path) => {
            const isDenied = await this.#isDenied(path);
            if (isDenied) denied++;
            return isDenied;
          },
          onProgress({ done, total }) {
            Object.assign(folder, { done, total });
            onProgress?.(folder);
          },
        });
        Object.assign(folder, summaryOf(files));
        if (denied > 0) folder.problems.push(`Your rules deny reading ${denied} of its files, which were left out.`);
      } catch (error) {
        if (signal.aborted) return;
        folder.problems = [messageOf(error)];
      }
      folder.isBusy = false;
      onProgress?.(folder);
    }
  }
}

function waiting(path: string): IndexedFolder {
  return { path, isBusy: true, done: 0, total: 0, documents: 0, changed: 0, problems: [] };
}

function summaryOf(files: IngestedFile[]): Pick<IndexedFolder, "documents" | "changed" | "problems"> {
  const count = (...wanted: IngestedFile["status"][]): number =>
    files.filter(({ status }) => wanted.includes(status)).length;
  const all = files.flatMap(({ title, error }) => (error ? `${title}: ${error.message}` : []));
  const rest = all.length > MAX_PROBLEMS ? [`And ${all.length - MAX_PROBLEMS} more.`] : [];
  return {
    documents: count("added", "updated", "unchanged"),
    changed: count("added", "updated", "removed"),
    problems: [...all.slice(0, MAX_PROBLEMS), ...rest],
  };
}
