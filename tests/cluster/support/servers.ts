import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Connection } from "@temporalio/client";
import { Client } from "pg";
import { findPrograms } from "./programs.ts";

export interface Server {
  /** A Postgres URL, or Temporal's `host:port`. */
  address: string;
  pid(): number;
  /** Stops it as a crash would. Its data and port stay. */
  crash(): Promise<void>;
  start(): Promise<void>;
  close(): Promise<void>;
}

export async function until<Value>(
  what: string,
  probe: () => Value | Promise<Value>,
  timeoutMs = 120_000,
): Promise<NonNullable<Value>> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await setTimeout(50)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export async function end(child: ChildProcess, signal: NodeJS.Signals): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  const exited = once(child, "exit");
  child.kill(signal);
  await exited;
}

export async function sql<Row>(url: string, statement: string): Promise<Row[]> {
  const client = new Client(url).on("error", () => {});
  await client.connect();
  try {
    return (await client.query(statement)).rows;
  } finally {
    await client.end();
  }
}

/**
 * Postgres refuses to run as root, which is who a container's CI is. In a user namespace it sees another id, and
 * unlike another real user it can still read a checkout that is private to root.
 */
function withoutRoot(program: string, args: string[]): [string, string[]] {
  if (process.getuid?.() !== 0) return [program, args];
  return ["unshare", ["--user", "--map-user=65534", "--map-group=65534", program, ...args]];
}

export async function startPostgres(): Promise<Server> {
  const bin = folderOf("postgres");
  const data = mkdtempSync(join(tmpdir(), "turnwise-postgres-"));
  const options = { cwd: data, env: { LC_ALL: "C", PATH: process.env.PATH } };
  const init = ["-D", data, "-U", "turnwise", "-A", "trust", "-E", "UTF8", "--no-sync"];
  execFileSync(...withoutRoot(join(bin, "initdb"), init), options);
  const port = await freePort();
  const address = `postgres://turnwise@127.0.0.1:${port}/postgres`;
  const args = ["-D", data, "-h", "127.0.0.1", "-p", String(port), "-k", ""];
  const launch = (): ChildProcess => spawn(...withoutRoot(join(bin, "postgres"), args), { ...options, stdio: "pipe" });
  // On SIGQUIT it ends all its processes at once, and recovers from its log at the next start.
  return supervise(address, data, "SIGQUIT", launch, () => sql(address, "SELECT 1"));
}

/** With `durable`, it keeps its state in a file and so survives a restart. */
export async function startTemporal({ durable = true } = {}): Promise<Server & { metricsURL: string }> {
  const data = mkdtempSync(join(tmpdir(), "turnwise-temporal-"));
  const [port, metricsPort] = await Promise.all([freePort(), freePort()]);
  const address = `127.0.0.1:${port}`;
  const args = ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", String(port)];
  args.push("--metrics-port", String(metricsPort));
  if (durable) args.push("--db-filename", join(data, "temporal.db"), "--sqlite-pragma", "journal_mode=WAL");
  const launch = (): ChildProcess =>
    spawn(join(folderOf("temporal"), "temporal"), args, { env: { HOME: data }, stdio: "pipe" });
  const server = await supervise(address, data, "SIGKILL", launch, async () => {
    const connection = await Connection.connect({ address, connectTimeout: 500 });
    await connection.workflowService.describeNamespace({ namespace: "default" }).finally(() => connection.close());
  });
  return { ...server, metricsURL: `http://127.0.0.1:${metricsPort}/metrics` };
}

function folderOf(program: "postgres" | "temporal"): string {
  const folder = findPrograms()[program];
  assert.ok(folder, `There is no ${program}. \`npm run test:cluster\` installs it or says how.`);
  return folder;
}

async function supervise(
  address: string,
  data: string,
  signal: NodeJS.Signals,
  launch: () => ChildProcess,
  probe: () => Promise<unknown>,
): Promise<Server> {
  let child: ChildProcess;
  const crash = (): Promise<void> => end(child, signal);
  const onExit = (): boolean => child.kill(signal);
  async function start(): Promise<void> {
    let log = "";
    child = launch();
    child.stdout?.resume();
    child.stderr?.on("data", (text) => {
      log = (log + text).slice(-2000);
    });
    await until(address, () => {
      assert.equal(child.exitCode, null, log);
      return probe().then(
        () => true,
        () => false,
      );
    });
  }
  process.once("exit", onExit);
  await start();
  return {
    address,
    pid: () => Number(child.pid),
    crash,
    start,
    async close() {
      process.off("exit", onExit);
      await crash();
      rmSync(data, { recursive: true, force: true });
    },
  };
}
