// Installs the real programs, then runs the tests that need them, with no network where the system allows that.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

const root = join(import.meta.dirname, "..");

async function run([command, ...args]) {
  const child = spawn(command, args, { cwd: root, stdio: "inherit" });
  const stop = () => child.kill("SIGTERM");
  process.once("SIGTERM", stop);
  const [code] = await once(child, "exit");
  process.off("SIGTERM", stop);
  if (code === 0) return;
  console.error(`Failed: ${[command, ...args].join(" ")}`);
  process.exit(code ?? 1);
}

/** The words that run a command in a network of its own, which has only loopback. */
function isolation() {
  const withLoopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
  // Anyone but root needs a user namespace for it.
  for (const flags of [["--net"], ["--net", "--map-current-user", "--keep-caps"]]) {
    if (spawnSync("unshare", [...flags, ...withLoopback, "true"]).status === 0)
      return ["unshare", ...flags, ...withLoopback];
  }
  console.error("This system gives no network namespace (`unshare` and `ip`), so the programs keep their network.");
  return [];
}

await run([process.execPath, join(root, "scripts", "install-programs.mjs")]);
const vitest = join(root, "node_modules", "vitest", "vitest.mjs");
await run([...isolation(), process.execPath, vitest, "run", "--project", "real", ...process.argv.slice(2)]);
