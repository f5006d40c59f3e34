/**
 * Ends a program's tree when the host dies. After `kill -9` none of the host's code runs, so another process has to do
 * it: a shell that waits on a pipe which only the host holds. It is not Node, which would cost forty times the memory,
 * and which a bundled, compiled or Electron host cannot start on a script of ours.
 */
import { spawn } from "node:child_process";
import { MARKER_PREFIX, PS_WITH_ENVIRONMENT } from "./tree.ts";

/** Finds the members by the rule of `ProcessTree`. Its argument is the marker's id, and its input the root's pid. */
const SCRIPT = `
trap '' HUP INT TERM
id=$1
read -r known
read -r never
# At once, as the search takes time: an agent takes its closed input for a refusal, and would call its model again.
kill -s STOP -- $known -$known

# Each line starts with a pid, and those of its parent, group and session. A marked one has a line with the marker.
table() {
  if [ -r /proc/self/stat ]; then
    cat /proc/[0-9]*/stat | sed 's/ (.*) . / /'
    grep -lF "${MARKER_PREFIX}$id" /proc/[0-9]*/environ | sed "s/[^0-9]//g; s/$/ ${MARKER_PREFIX}$id/"
  else
    ps ${PS_WITH_ENVIRONMENT} -o pid= -o ppid= -o pgid= -o pgid= -o command=
  fi
}

members() {
  table | awk -v id="$id" -v known="$known" '
    BEGIN { count = split(known, pids); for (i = 1; i <= count; i++) member[pids[i]] }
    index($0, "${MARKER_PREFIX}" id) { member[$1] }
    NF > 3 { parent[$1] = $2; group[$1] = $3; session[$1] = $4 }
    END {
      do {
        grew = 0
        for (pid in parent)
          if (!(pid in member) && (parent[pid] in member || group[pid] in member || session[pid] in member)) {
            member[pid]
            grew = 1
          }
      } while (grew)
      for (pid in member) printf "%s ", pid
    }'
}

known=$(members)
kill -TERM $known
kill -CONT $known
sleep 1
# Twice, for what was started while the first list was being read.
for round in 1 2; do
  known=$(members)
  kill -KILL $known
done
`;

export interface Watchdog {
  /** Names the program's first process. Until then it is known by its marker alone. */
  watch(pid: number): void;
  /** Ends the watchdog, and nothing else. */
  dismiss(): Promise<void>;
}

export function startWatchdog(id: string): Watchdog {
  // There, Node puts its children in a job that the system ends with the host.
  if (process.platform === "win32") return { watch: () => {}, dismiss: async () => {} };
  const shell = spawn("/bin/sh", ["-c", SCRIPT, "turnwise-watchdog", id], {
    cwd: "/",
    env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}`, LC_ALL: "C" },
    stdio: ["pipe", "ignore", "ignore"],
    // Out of reach of a signal to the host's whole group.
    detached: true,
  });
  const gone = new Promise<unknown>((resolve) => shell.on("exit", resolve).on("error", resolve));
  shell.stdin?.on("error", () => {});
  return {
    watch: (pid) => void shell.stdin?.write(`${pid}\n`),
    async dismiss() {
      // With no pid, Node would signal the host's own group.
      if (shell.pid !== undefined) shell.kill("SIGKILL");
      await gone;
    },
  };
}
