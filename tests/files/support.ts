import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type CheckpointsOptions, checkpoints } from "@turnwise/files";
import { onTestFinished, vi } from "vitest";

export function git(cwd: string, ...args: string[]) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  return execFileSync("git", [...identity, ...args], { cwd, env, encoding: "utf8", stdio: "pipe" }).trimEnd();
}

export function put(root: string, files: Record<string, string | Buffer>) {
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(root, path)), { recursive: true });
    fs.writeFileSync(join(root, path), content);
  }
}

export const read = (root: string, path: string) => fs.readFileSync(join(root, path), "utf8");

/** Every name, mode, byte and link in a folder, but for its `.git`. Names and bytes are read as Latin-1. */
export function treeOf(root: string, inside = ""): Record<string, string> {
  const at = (path: string) => Buffer.concat([Buffer.from(root), Buffer.from(path, "latin1")]);
  const tree: Record<string, string> = {};
  for (const name of fs.readdirSync(at(inside), "latin1")) {
    const path = `${inside}/${name}`;
    if (path === "/.git") continue;
    const stats = fs.lstatSync(at(path));
    if (stats.isSymbolicLink()) tree[path] = `-> ${fs.readlinkSync(at(path), "latin1")}`;
    else tree[path] = `${stats.mode.toString(8)} ${stats.isFile() ? fs.readFileSync(at(path), "latin1") : ""}`;
    if (stats.isDirectory()) Object.assign(tree, treeOf(root, path));
  }
  return tree;
}

/** Twelve lines, with some replaced. */
export const lines = (changed: Record<number, string> = {}) =>
  Array.from({ length: 12 }, (_, at) => `${changed[at] ?? `line ${at}`}\n`).join("");

/** A project with these files, a home of its own, and checkpoints beside them. */
export function setUp(
  content: Record<string, string | Buffer>,
  { repository = false, ...options }: { repository?: boolean } & Partial<CheckpointsOptions> = {},
) {
  const base = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "turnwise-files-")));
  const [root, home, dir] = ["project", "home", "data"].map((name) => join(base, name)) as [string, string, string];
  for (const folder of [root, home]) fs.mkdirSync(folder);
  vi.stubEnv("HOME", home);
  vi.stubEnv("XDG_CONFIG_HOME", undefined);
  put(root, content);
  if (repository) {
    git(root, "init", "--quiet", "--initial-branch=main");
    git(root, "add", ".");
    git(root, "commit", "--quiet", "--allow-empty", "--message=Start");
  }
  const restart = () => checkpoints({ dir, ...options });
  const files = restart();
  onTestFinished(async () => {
    await files.close();
    vi.unstubAllEnvs();
    fs.rmSync(base, { recursive: true, force: true });
  });
  const folder = { conversationId: "chat", path: root };
  /** The span of an action. */
  async function act(action: () => unknown, where = folder) {
    const before = (await files.snapshot(where)).id;
    await action();
    return { before, after: (await files.snapshot(where)).id };
  }
  const undo = (...spans: Parameters<typeof files.paths>[1][]) => files.revert(folder, spans, { preview: false });
  return { base, root, home, dir, files, folder, act, undo, restart };
}
