import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

interface Row {
  pid: number;
  parent: number;
  marked: boolean;
}

/**
 * A process and everything that it started. Agents give their commands process groups of their own, and a crash
 * orphans them, so neither a group kill nor parent ids reach them all. They do inherit `marker`, a variable's name.
 */
export class ProcessTree {
  readonly #root: number;
  readonly #marker: string;
  readonly #startedAt: number;
  /** Members seen while the root lived. One that cleared its environment cannot be recognized afterwards. */
  #noted: number[] = [];

  constructor(root: number, marker: string) {
    this.#root = root;
    this.#marker = marker;
    this.#startedAt = readStat(root)?.startedAt ?? 0;
  }

  /** Call it just before asking the root to exit. */
  async note(): Promise<void> {
    if (process.platform !== "win32") this.#noted = await this.#members([this.#root]);
  }

  /** Asks every member to stop, waits up to `graceMs`, then forces the rest. */
  async end(rootIsAlive: boolean, graceMs: number): Promise<void> {
    if (process.platform === "win32") {
      if (rootIsAlive) await output("taskkill", ["/pid", String(this.#root), "/t", "/f"]);
      return;
    }
    // Without a process table, the root is still ours to end.
    let members = [...new Set([...(rootIsAlive ? [this.#root] : []), ...(await this.#members(this.#noted))])];
    for (const name of ["SIGTERM", "SIGKILL"] as const) {
      if (members.length === 0) return;
      for (const pid of members) signal(pid, name);
      for (let waited = 0; waited < graceMs && members.some(isAlive); waited += 10) await sleep(10);
      members = [...new Set([...members.filter(isAlive), ...(await this.#members(members))])];
    }
  }

  async #members(known: number[]): Promise<number[]> {
    const rows = process.platform === "linux" ? this.#linuxRows() : await this.#psRows();
    const children = Map.groupBy(rows, (row) => row.parent);
    const members = new Set(rows.filter((row) => row.marked || known.includes(row.pid)).map((row) => row.pid));
    for (const pid of members) for (const child of children.get(pid) ?? []) members.add(child.pid);
    return [...members];
  }

  /** Reads `/proc`, as small containers have no `ps`. Nothing older than the root can be its descendant. */
  #linuxRows(): Row[] {
    const younger = new Map<number, number>();
    for (const pid of readdirSync("/proc").map(Number).filter(Boolean)) {
      const stat = readStat(pid);
      if (stat && stat.state !== "Z" && stat.startedAt >= this.#startedAt) younger.set(pid, stat.parent);
    }
    return [...younger].map(([pid, parent]) => ({
      pid,
      parent,
      // Only the top of each branch needs the marker.
      marked: !younger.has(parent) && readProc(pid, "environ").includes(this.#marker),
    }));
  }

  async #psRows(): Promise<Row[]> {
    const withEnvironment = process.platform === "darwin" ? "-axwwE" : "-axwwe";
    const lines = (await output("/bin/ps", [withEnvironment, "-o", "pid=,ppid=,command="])).trim().split("\n");
    return lines.filter(Boolean).map((line) => {
      const [pid, parent] = line.trim().split(/\s+/, 2);
      return { pid: Number(pid), parent: Number(parent), marked: line.includes(this.#marker) };
    });
  }
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch {
    return "";
  }
}

function readStat(pid: number): { state: string | undefined; parent: number; startedAt: number } | undefined {
  const text = readProc(pid, "stat");
  // The name, in parentheses, may itself hold spaces and parentheses.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  return text ? { state: fields[0], parent: Number(fields[1]), startedAt: Number(fields[19]) } : undefined;
}

/** A zombie counts as gone: in a container with no init, nobody ever reaps it. */
export function isAlive(pid: number): boolean {
  return signal(pid, 0) && readStat(pid)?.state !== "Z";
}

function signal(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

function output(file: string, args: string[]): Promise<string> {
  return promisify(execFile)(file, args, { maxBuffer: 2 ** 27, windowsHide: true }).then(
    ({ stdout }) => stdout,
    () => "",
  );
}
