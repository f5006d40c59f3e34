/** macOS. The program shares the machine's network, and may connect only to its proxy and to the adapter's servers. */
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Confined } from "@turnwise/transcript/sandbox";
import { PS_WITH_ENVIRONMENT } from "../tree.ts";
import { type Backend, type Job, notSetUp, unavailable } from "./backend.ts";
import { environmentInside } from "./environment.ts";
import { entryAt, realPath } from "./paths.ts";
import { Gateway } from "./proxy.ts";
import { fileRules } from "./seatbelt-rules.ts";

const PACKAGE = "@anthropic-ai/sandbox-runtime";
const INSTALL = `Run: npm install ${PACKAGE}@0.0.84`;
/** `npm run` puts the project's own programs on the PATH, and a confined command could have written those. */
const SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin";

/** The library's `allowLocalBinding` would also let the program connect to every port of the host's. */
const MAY_LISTEN = ["network-bind", "network-inbound"].map((each) => `(allow ${each} (local ip "localhost:*"))`);

/** A profile cannot change, so it names these in advance, for the servers that the host starts later. */
const SPARE_PORTS = 4;

/** Gives a profile that lets a program start, and reach these ports and the Unix sockets in these folders. */
type BaseProfile = (ports: number[], socketFolders: string[]) => string;

/** Tries Seatbelt for real, since it does not work inside another sandbox. */
export async function seatbelt(sandboxExec = "/usr/bin/sandbox-exec"): Promise<Backend> {
  const baseProfile = await loadRuntime();
  const probe = [baseProfile([], []), ...MAY_LISTEN].join("\n");
  await promisify(execFile)(sandboxExec, ["-p", probe, "/usr/bin/true"], { env: {} }).catch((error) => {
    const words = String(error.stderr ?? "").trim() || error.code;
    throw unavailable(`Seatbelt cannot confine a program here (${words}).`, "Run the host outside any other sandbox.");
  });
  return (job) => confine(sandboxExec, baseProfile, job);
}

/**
 * Takes only the profile from the library. Its manager keeps one configuration for the whole process and installs
 * signal handlers, and its command would run unconfined with the program's PATH and NODE_OPTIONS.
 */
async function loadRuntime(): Promise<BaseProfile> {
  const module = `${PACKAGE}/dist/sandbox/macos-sandbox-utils.js`;
  const { wrapCommandWithSandboxMacOS: wrap } = await import(module).catch(() => {
    throw unavailable(`On macOS the sandbox needs ${PACKAGE}, which could not be loaded.`, INSTALL);
  });
  return (allowLocalPorts, allowUnixSockets) => {
    const network = { needsNetworkRestriction: true, allowLocalPorts, allowUnixSockets };
    const files = { writeConfig: { allowOnly: [], denyWithinAllow: [] } };
    const line = withSystemPath(() => wrap?.({ command: "true", binShell: "/bin/sh", ...network, ...files }));
    const profile = /\/sandbox-exec -p '(\(version 1\)\n\(deny default .*)' \/bin\/sh -c true$/s.exec(line)?.[1];
    if (!profile) throw unavailable(`This version of ${PACKAGE} cannot be used.`, INSTALL);
    return profile.replaceAll(`'"'"'`, "'");
  };
}

/** The library runs `which` from the PATH. */
function withSystemPath(work: () => string): string {
  const { PATH } = process.env;
  process.env.PATH = SYSTEM_PATH;
  try {
    return work();
  } finally {
    if (PATH === undefined) delete process.env.PATH;
    else process.env.PATH = PATH;
  }
}

async function confine(sandboxExec: string, baseProfile: BaseProfile, job: Job): Promise<Confined> {
  const { command, layout } = job;
  // Not in TMPDIR, which is too long for the path of a socket.
  const folder = realPath(await mkdtemp("/tmp/turnwise-sandbox-"));
  const scratch = join(folder, "tmp");
  const gateway = new Gateway(job, (port) => dialInside(port, scratch));
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => gateway.proxy(socket));
  const exposed: string[] = [];
  const spares = Array.from({ length: SPARE_PORTS }, (_, index) =>
    createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
      const url = exposed[index];
      if (url) gateway.serve(Number(new URL(url).port), socket);
      else socket.destroy();
    }),
  );
  async function expose(url: string): Promise<string> {
    if (!exposed.includes(url)) exposed.push(url);
    const spare = spares[exposed.indexOf(url)];
    if (!spare) throw notSetUp(`on macOS, at most ${SPARE_PORTS} servers can be exposed to one program`);
    const inside = Object.assign(new URL(url), { hostname: "127.0.0.1", port: portOf(spare) }).href;
    for (const each of [url, inside]) gateway.allow({ url: each });
    return inside;
  }
  async function release(): Promise<void> {
    for (const each of [server, ...spares]) each.close();
    gateway.close();
    await rm(folder, { recursive: true, force: true }).catch(() => {});
  }

  try {
    await Promise.all([
      mkdir(scratch),
      ...[server, ...spares].map((each) => once(each.listen(0, "127.0.0.1"), "listening")),
    ]);
    const proxyPort = portOf(server);
    const directPorts = [...gateway.keylessLoopbackPorts, ...spares.map(portOf)];
    const hiddenFiles = layout.hidden
      .map(({ path }) => path)
      .filter((path) => entryAt(path)?.isFile() && layout.accessAt(path) === "hidden");
    const profile = [
      baseProfile([proxyPort, ...directPorts], [scratch, ...(job.needs.write ?? [])]),
      ...MAY_LISTEN,
      ...fileRules(layout, { [folder]: "read", [scratch]: "write" }),
    ];
    return {
      command: sandboxExec,
      args: ["-p", profile.join("\n"), command.command, ...command.args],
      cwd: command.cwd ?? layout.cwd,
      env: await environmentInside(job, { gateway, proxyPort, directPorts, folder, scratch, hiddenFiles }),
      expose,
      reach: async (url) => url,
      release,
    };
  } catch (error) {
    await release();
    throw notSetUp(error);
  }
}

function portOf(server: Server): number {
  return (server.address() as AddressInfo).port;
}

/**
 * Connects to a server that this sandbox's program has started on loopback, known by its temporary folder. One that
 * listens on every address does not count, since a server of the host's may have the same port on loopback.
 */
async function dialInside(port: number, scratch: string): Promise<Socket | undefined> {
  const output = (program: string, args: string[]): Promise<string> =>
    promisify(execFile)(program, args, { env: { PATH: SYSTEM_PATH }, maxBuffer: 2 ** 27 }).then(
      ({ stdout }) => stdout,
      () => "",
    );
  const listeners = await output("lsof", ["-nP", "-Fpn", `-iTCP:${port}`, "-sTCP:LISTEN"]);
  const [, pid, host] = /^p(\d+)\n(?:f.*\n)?n\[?(127\.0\.0\.1|::1)\]?:/m.exec(listeners) ?? [];
  if (!host) return undefined;
  const table = await output("ps", [PS_WITH_ENVIRONMENT, "-o", "pid=,command="]);
  const row = table.split("\n").find((line) => line.trimStart().startsWith(`${pid} `));
  if (!row?.includes(`TMPDIR=${scratch}`)) return undefined;
  const socket = connect({ host, port, allowHalfOpen: true, noDelay: true }).on("error", () => {});
  return once(socket, "connect").then(
    () => socket,
    () => undefined,
  );
}
