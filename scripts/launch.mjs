// Runs a command in a checkout that may be fresh: finds a recent Node, installs, and with --build, builds.
// This file has to run on the old Node that it replaces.
import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = join(dirname(fileURLToPath(import.meta.url)), "..");
const shell = process.platform === "win32";

/** The scripts and tests run TypeScript directly, which Node does unasked from 22.18. */
function nodeFolder() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major > 23 || (major === 22 && minor >= 18)) return dirname(process.execPath);

  const prefix = join(root, ".toolchain", "node");
  if (existsSync(join(prefix, "bin", "node"))) return join(prefix, "bin");
  if (spawnSync("micromamba", ["--version"]).status !== 0) {
    console.error(
      `This checkout needs Node 22.18 or later, and this is Node ${process.versions.node}.\n` +
        "Install a newer one from https://nodejs.org (or run `nvm install 24`), then try again.",
    );
    process.exit(1);
  }
  const args = ["create", "-q", "-y", "-p", prefix, "-c", "conda-forge", "nodejs=24"];
  prepare("Fetching Node 24 into .toolchain/", "micromamba", args, process.env);
  return join(prefix, "bin");
}

/** Shows a step's output only when it fails, and keeps stdout for the command itself. */
function prepare(label, command, args, env) {
  if (label) console.error(`${label}…`);
  const step = spawnSync(command, args, {
    cwd: root,
    env,
    shell,
    stdio: ["ignore", "pipe", "pipe"],
    maxBuffer: 2 ** 28,
  });
  if (step.status === 0) return;
  console.error(`${step.stdout ?? ""}${step.stderr ?? ""}${step.error?.message ?? ""}`);
  process.exit(step.status ?? 1);
}

function install(env) {
  const stamp = join(root, "node_modules", ".turnwise-lock");
  const lock = createHash("sha256")
    .update(readFileSync(join(root, "package-lock.json")))
    .digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  prepare("Installing dependencies", "npm", ["install", "--no-save", "--ignore-scripts"], env);
  writeFileSync(stamp, lock);
}

const words = process.argv.slice(2);
const build = words[0] === "--build";
const [command, ...args] = build ? words.slice(1) : words;
const PATH = [nodeFolder(), join(root, "node_modules", ".bin"), process.env.PATH].join(delimiter);
const env = { ...process.env, PATH, TURBO_TELEMETRY_DISABLED: "1" };

install(env);
if (build) prepare(existsSync(join(root, ".turbo")) ? "" : "Building", "turbo", ["run", "build"], env);

const child = spawn(command, args, { cwd: root, env, shell: shell && command !== "node", stdio: "inherit" });
// A terminal sends Ctrl+C to the child as well, so this process only has to outlive it.
process.on("SIGINT", () => {});
process.on("SIGTERM", () => child.kill("SIGTERM"));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
