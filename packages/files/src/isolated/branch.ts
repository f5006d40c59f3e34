/** Commits edits to a branch, through an index and a folder of its own. */
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import type { Outcome } from "@turnwise/transcript/files";
import { namesOrNone } from "../disk.ts";
import { ifMissing, unavailable } from "../errors.ts";
import { anyCode, type Git, type GitCall, type GitResult } from "../git.ts";
import { type Edit, filePaths } from "../listings.ts";
import { joinPaths, parentsOf, splitPaths } from "../names.ts";
import { plan, type Target } from "../plan.ts";
import type { Repository } from "../repository.ts";
import { write } from "../write.ts";

type Run = (args: string[], call?: Partial<GitCall>) => Promise<GitResult>;

export interface Commit {
  edits: readonly Edit[];
  message: string;
  /** The branch's commit, or the one that a new branch starts from. */
  parent: string | undefined;
  isNew: boolean;
}

export class Branch {
  readonly #name: string;
  readonly #ref: string;
  readonly #repository: Repository;
  readonly #run: Run;

  constructor(git: Git, repository: Repository, name: string) {
    this.#name = name;
    this.#ref = `refs/heads/${name}`;
    this.#repository = repository;
    this.#run = (args, call) => git(args, { cwd: repository.top, ...call });
  }

  /** Its commit, if it exists. It throws unless the branch may be moved. */
  async tip(): Promise<string | undefined> {
    const checked = await this.#run(["check-ref-format", "--branch", this.#name], { accepts: anyCode });
    if (checked.code !== 0 || checked.line !== this.#name) {
      const problem = `${JSON.stringify(this.#name)} is not a name for a branch.`;
      throw new TurnwiseError({ code: "invalid-input", problem, remedy: "Give one such as `fix/login`." });
    }
    const checkout = await this.#checkout();
    if (checkout) {
      throw new TurnwiseError({
        code: "conflict",
        problem: `The branch ${this.#name} is in use in ${checkout}, whose files would no longer match it.`,
        remedy: "Name another branch, or merge without `branch` to change the project's files.",
      });
    }
    const { code, line } = await this.#run(["show-ref", "--verify", "--hash", this.#ref], { accepts: anyCode });
    return code === 0 ? line : undefined;
  }

  commit(source: Omit<Target, "root">, { edits, message, parent, isNew }: Commit): Promise<Outcome> {
    return source.objects.withScratch(async (scratch) => {
      const target = { ...source, root: join(scratch, "files") };
      await mkdir(target.root);
      const env = { GIT_DIR: this.#repository.own, GIT_WORK_TREE: target.root, GIT_INDEX_FILE: join(scratch, "index") };
      const run: Run = (args, call) => this.#run(args, { cwd: target.root, env, ...call });

      await run(["read-tree", parent ?? "--empty"]);
      const touched = new Set(edits.flatMap(({ path }) => [path, ...parentsOf(path)]));
      const files = new Set(filePaths(edits));
      const isNeeded = (path: string): boolean => touched.has(path) || parentsOf(path).some((up) => files.has(up));
      const needed = splitPaths((await run(["ls-files", "-z"])).output).filter(isNeeded);
      await refuseFilters(run, needed);
      await run(["checkout-index", "-z", "--stdin"], { input: joinPaths(needed) });

      // A new branch has nothing to lose. Where a change builds on uncommitted work, it gets that file whole.
      const planned = await plan(target, edits, isNew);
      const paths = [...new Set([...filePaths(planned.edits), ...planned.conflicts])].sort();
      if (planned.conflicts.length > 0 || paths.length === 0) return { paths, conflicts: planned.conflicts };
      await write(target, planned.edits);
      await refuseFilters(run, paths);
      const removed = new Set(
        planned.edits.filter(({ after }) => !after || after.type === "folder").map(({ path }) => path),
      );
      const update = (flag: string, list: string[]): Promise<GitResult> =>
        run(["update-index", flag, "-z", "--stdin"], { input: joinPaths(list) });
      await update(
        "--force-remove",
        paths.filter((path) => removed.has(path)),
      );
      await update(
        "--add",
        paths.filter((path) => !removed.has(path)),
      );

      const tree = (await run(["write-tree"])).line;
      const { code } = await this.#run(["var", "GIT_COMMITTER_IDENT"], { accepts: anyCode });
      const settings = code === 0 ? [] : ["user.name=Turnwise", "user.email=turnwise@localhost"];
      const args = ["commit-tree", "--no-gpg-sign", ...(parent ? ["-p", parent] : []), tree];
      const commit = (await this.#run(args, { input: `${message.trimEnd()}\n`, settings })).line;
      // This fails if the branch has moved meanwhile.
      await this.#run(["update-ref", "--no-deref", this.#ref, commit, isNew ? "" : (parent ?? "")], { settings });
      return { paths, conflicts: [] };
    });
  }

  /** The work tree that has the branch checked out, or is rebasing it. */
  async #checkout(): Promise<string | undefined> {
    const fields = splitPaths((await this.#run(["worktree", "list", "--porcelain", "-z"])).output);
    const above = fields.slice(0, fields.indexOf(`branch ${this.#ref}`) + 1);
    const checkout = above.findLast((field) => field.startsWith("worktree "));
    if (checkout) return checkout.slice("worktree ".length);

    const { common } = this.#repository;
    const linked = (await namesOrNone(join(common, "worktrees"))).map((name) => join(common, "worktrees", name));
    for (const folder of [common, ...linked].flatMap((own) => [`${own}/rebase-merge`, `${own}/rebase-apply`])) {
      const rebased = await readFile(join(folder, "head-name"), "utf8").catch(ifMissing);
      if (rebased?.trim() === this.#ref) return `the rebase at ${folder}`;
    }
    return undefined;
  }
}

/** A filter is a program, which is never run. Without it, a file that it encrypts would be committed in the clear. */
async function refuseFilters(run: Run, paths: readonly string[]): Promise<void> {
  const fields = splitPaths((await run(["check-attr", "-z", "--stdin", "filter"], { input: joinPaths(paths) })).output);
  const at = fields.findIndex((value, index) => index % 3 === 2 && value !== "unspecified" && value !== "unset");
  if (at === -1) return;
  throw unavailable(
    `${fields[at - 2]} needs the git filter "${fields[at]}" to be committed, and Turnwise runs no filters.`,
    "Merge without `branch`, and commit it yourself.",
  );
}
