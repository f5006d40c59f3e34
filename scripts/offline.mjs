// Runs the tests that need real programs, with no network where the system allows that.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

const root = join(import.meta.dirname, "..");

/** Returns whether the command passed. */
export async function run([command, ...args], env = {}) {
  const child = spawn(command, args, { cwd: root, stdio: "inherit", env: { ...process.env, ...env } });
  const stop = () => {
    child.once("exit", () => process.exit(1));
    child.kill("SIGTERM");
  };
  process.once("SIGTERM", stop);
  const [code] = await once(child, "exit");
  process.off("SIGTERM", stop);
  if (code !== 0) console.error(`Failed: ${[command, ...args].join(" ")}`);
  return code === 0;
}

export function runRealTests(args, env) {
  const vitest = join(root, "node_modules", "vitest", "vitest.mjs");
  return run([...isolation(), process.execPath, vitest, "run", "--project", "real", ...args], env);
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
