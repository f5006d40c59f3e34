/** A lock between processes, which a crash does not leave held. */
import { randomUUID } from "node:crypto";
import { rm, utimes, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { makePrivateFolder, namesOrNone, statsOf } from "./disk.ts";
import { keyOf } from "./names.ts";

/** A holder touches its claim more often than this. It frees a claim whose pid was reused, or is another machine's. */
const STALE_MS = 60_000;

/** Each contender writes a claim, and holds the lock if it then sees no other. Otherwise it withdraws and tries again. */
export async function withLock<Result>(folder: string, name: string, work: () => Promise<Result>): Promise<Result> {
  await makePrivateFolder(folder);
  const key = keyOf(name);
  const own = [key, keyOf(hostname()), process.pid, randomUUID()].join(".");
  const claim = join(folder, own);
  for (;;) {
    await writeFile(claim, "", { mode: 0o600 });
    const others = (await namesOrNone(folder)).filter((other) => other.startsWith(key) && other !== own);
    const abandoned = others.filter((other) => isAbandoned(folder, other));
    for (const other of abandoned) await rm(join(folder, other), { force: true });
    if (abandoned.length === others.length) break;
    await rm(claim, { force: true });
    await sleep(10 + Math.random() * 60);
  }
  const heartbeat = setInterval(() => utimes(claim, new Date(), new Date()).catch(() => {}), STALE_MS / 10);
  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    await rm(claim, { force: true });
  }
}

function isAbandoned(folder: string, claim: string): boolean {
  const stats = statsOf(join(folder, claim));
  // Its contender has withdrawn, and may be about to claim again under the same name.
  if (!stats) return false;
  if (Date.now() - stats.mtimeMs > STALE_MS) return true;
  const [, host, pid] = claim.split(".");
  if (host !== keyOf(hostname())) return false;
  try {
    return !process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
