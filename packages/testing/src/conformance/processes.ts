import { execFile } from "node:child_process";
import { promisify } from "node:util";

interface ProcessRow {
  id: number;
  parentId: number;
  commandLine: string;
}

export const withoutPs = (): string | false => process.platform === "win32" && "it needs `ps` to look for processes";

/** Leaves out zombies, and the `ps` that does the listing. */
export async function liveProcesses(): Promise<ProcessRow[]> {
  const listing = promisify(execFile)("ps", ["-Aww", "-o", "pid=,ppid=,stat=,args="], { maxBuffer: 2 ** 26 });
  return (await listing).stdout.split("\n").flatMap((line) => {
    const [id, parentId, state, ...words] = line.trim().split(/\s+/);
    if (!state || state.startsWith("Z") || Number(id) === listing.child.pid) return [];
    return [{ id: Number(id), parentId: Number(parentId), commandLine: words.join(" ") }];
  });
}

export async function descendants(ancestor = process.pid): Promise<ProcessRow[]> {
  const rows = await liveProcesses();
  const under = (id: number): ProcessRow[] =>
    rows.filter(({ parentId }) => parentId === id).flatMap((row) => [row, ...under(row.id)]);
  return under(ancestor);
}
