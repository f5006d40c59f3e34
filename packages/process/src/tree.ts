import { execFile } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/** With an id after it, the name of a variable that a program hands down to all that it starts. */
export const MARKER_PREFIX = "TURNWISE_CHILD_";
export const PS_WITH_ENVIRONMENT = process.platform === "darwin" ? "-axwwE" : "-axwwe";

/** How long a process gets between being asked to stop and being forced. */
const GRACE_MS = 2000;

interface Row {
  pid: number;
  /** Its parent, and the leaders of its group and session. */
  above: number[];
  marked: boolean;
}

/**
 * A process and everything that it started. Agents give their commands process groups of their own, and a crash
 * orphans them, so neither a group kill nor parent ids reach them all. A member is the root, a process that has the
 * marker, or one whose parent, group leader or session leader is a member. `watchdog.ts` applies the same rule.
 */
export class ProcessTree {
  readonly #marker: string;
  readonly #signalGroup: (signal: NodeJS.Signals) => void;
  readonly #startedAt: number;
  /** Members seen so far. One that left the session and cleared its environment cannot be recognized as an orphan. */
  #known: number[];

  /** `signalGroup` needs no process table. On Windows it ends the whole tree, while the root lives. */
  constructor(root: number, id: string, signalGroup: (signal: NodeJS.Signals) => void) {
    this.#marker = MARKER_PREFIX + id;
    this.#signalGroup = signalGroup;
    this.#startedAt = readStat(root)?.startedAt ?? 0;
    this.#known = [root];
  }

  /** Finds the living members, and remembers them. Call it just before asking the root to exit. */
  async note(): Promise<number[]> {
    const rows = await this.#rows();
    const links = rows.flatMap(({ pid, above }) => above.map((upper) => ({ upper, pid })));
    const below = Map.groupBy(links, ({ upper }) => upper);
    const members = new Set([...this.#known, ...rows.filter((row) => row.marked).map((row) => row.pid)]);
    for (const member of members) for (const { pid } of below.get(member) ?? []) members.add(pid);
    this.#known = [...members];
    return this.#known.filter(isAlive);
  }

  /** Asks every member to stop, waits, then forces the rest. Gives whether there was any. */
  async end(): Promise<boolean> {
    if (process.platform === "win32") {
      this.#signalGroup("SIGKILL");
      return false;
    }
    for (const name of ["SIGTERM", "SIGKILL"] as const) {
      const members = await this.note();
      if (members.length === 0) return name === "SIGKILL";
      for (const pid of members) signal(pid, name);
      // Its group may have grown since the table was read.
      if (name === "SIGKILL") this.#signalGroup(name);
      for (let waited = 0; waited < GRACE_MS && members.some(isAlive); waited += 10) await sleep(10);
    }
    return true;
  }

  /** The processor time that the living members have used. `undefined` where the system does not say. */
  async cpuMs(): Promise<number | undefined> {
    if (process.platform === "win32") return undefined;
    const members = await this.note();
    if (process.platform === "linux") return members.reduce((sum, pid) => sum + (readStat(pid)?.cpuMs ?? 0), 0);
    // As `minutes:seconds.hundredths`.
    const times = [...(await output("/bin/ps", ["-o", "time=", "-p", members.join()])).matchAll(/(\d+):(\d+\.\d+)/g)];
    if (times.length === 0) return undefined;
    return times.reduce((sum, [, minutes, seconds]) => sum + (Number(minutes) * 60 + Number(seconds)) * 1000, 0);
  }

  /** Whether every member is dormant. Only Linux says. */
  async isDormant(): Promise<boolean> {
    // The known members come first, since finding new ones means reading the whole table.
    return (
      process.platform === "linux" &&
      this.#known.filter(isAlive).every(isDormant) &&
      (await this.note()).every(isDormant)
    );
  }

  async #rows(): Promise<Row[]> {
    if (process.platform === "win32") return [];
    return process.platform === "linux" ? this.#linuxRows() : this.#psRows();
  }

  /** Reads `/proc`, as small containers have no `ps`. Nothing older than the root can be its descendant. */
  #linuxRows(): Row[] {
    return readdirSync("/proc")
      .map(Number)
      .filter(Boolean)
      .flatMap((pid) => {
        const stat = readStat(pid);
        if (!stat || stat.startedAt < this.#startedAt) return [];
        return { pid, above: stat.above, marked: readProc(pid, "environ").includes(this.#marker) };
      });
  }

  async #psRows(): Promise<Row[]> {
    const table = await output("/bin/ps", [PS_WITH_ENVIRONMENT, "-o", "pid=,ppid=,pgid=,command="]);
    return table.split("\n").flatMap((line) => {
      const [pid, ...above] = line.trim().split(/\s+/, 3).map(Number);
      return pid ? { pid, above, marked: line.includes(this.#marker) } : [];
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

interface Stat {
  state: string | undefined;
  above: number[];
  startedAt: number;
  /** With that of its children that have exited. */
  cpuMs: number;
}

function readStat(pid: number, file = "stat"): Stat | undefined {
  const text = readProc(pid, file);
  // The name, in parentheses, may itself hold spaces and parentheses.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  if (!text) return undefined;
  const cpuMs = fields.slice(11, 15).reduce((sum, hundredths) => sum + Number(hundredths) * 10, 0);
  return { state: fields[0], above: fields.slice(1, 4).map(Number), startedAt: Number(fields[19]), cpuMs };
}

/**
 * No thread runs, waits for a processor (`R`) or waits for a disk (`D`). And it has no socket but its standard streams,
 * so no server or daemon can be working for it. One that cannot be examined is not dormant.
 */
function isDormant(pid: number): boolean {
  const sleeps = (thread: string): boolean => /[STZ]/.test(readStat(pid, `task/${thread}/stat`)?.state ?? "");
  const target = (descriptor: string): string => readlinkSync(`/proc/${pid}/fd/${descriptor}`);
  try {
    if (!readdirSync(`/proc/${pid}/task`).every(sleeps)) return false;
    const descriptors = readdirSync(`/proc/${pid}/fd`);
    // A runtime may hold copies of them.
    const standard = descriptors.filter((descriptor) => Number(descriptor) <= 2).map(target);
    return descriptors.map(target).every((file) => !file.startsWith("socket:") || standard.includes(file));
  } catch {
    return false;
  }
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
