/** macOS, through `@anthropic-ai/sandbox-runtime`. It confines commands, and not yet agents. */
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "@turnwise/transcript";
import type { Confined } from "@turnwise/transcript/sandbox";
import { type Backend, type Job, unavailable } from "./backend.ts";
import { Gateway } from "./proxy.ts";

const PACKAGE = "@anthropic-ai/sandbox-runtime";
const USE_LINUX = "Run the host on Linux, as in a virtual machine, or use a model with the terminal tool.";

export async function seatbelt(): Promise<Backend> {
  const program = findRuntime();
  await promisify(execFile)("/usr/bin/sandbox-exec", ["-p", "(version 1)(allow default)", "/usr/bin/true"]).catch(
    (error) => {
      throw unavailable(
        `Seatbelt cannot confine a program here (${messageOf(error).trim()}).`,
        "Run the host outside any other sandbox.",
      );
    },
  );
  return (job) => confine(program, job);
}

function findRuntime(): string {
  try {
    const require = createRequire(import.meta.url);
    const manifest = require.resolve(`${PACKAGE}/package.json`);
    return join(dirname(manifest), require(manifest).bin.srt);
  } catch {
    throw unavailable(`On macOS the sandbox needs ${PACKAGE}, which is not installed.`, `Run: npm install ${PACKAGE}`);
  }
}

/**
 * Wraps the command in the package's own. Its library form keeps one configuration for the whole process and
 * installs signal handlers, which a guest in the host's process must not do.
 */
async function confine(program: string, job: Job): Promise<Confined> {
  const { command, layout } = job;
  const noAgents = unavailable("On macOS the sandbox cannot confine an agent.", USE_LINUX);
  if (job.needs.write) throw noAgents;
  const folder = await mkdtemp(join(tmpdir(), "turnwise-"));
  const [scratch, settings] = [join(folder, "tmp"), join(folder, "settings.json")];
  const gateway = new Gateway(job, async () => undefined);
  const server = createServer({ allowHalfOpen: true }, (socket) => gateway.proxy(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");

  const literal = (path: string): object => ({ path, literal: true });
  const writable = [...new Set(layout.boundaries)].filter((path) => layout.accessAt(path) === "write");
  const exceptions = layout.hidden.flatMap(({ except = [] }) => except);
  const filesystem = {
    allowWrite: [scratch, ...writable],
    // Its denials win over what it allows, so a region with a writable part is left to `allowWrite`.
    denyWrite: [...layout.readOnly, ...layout.hidden]
      .filter(({ path }) => layout.accessAt(dirname(path)) === "write")
      .map(({ path }) => literal(path)),
    denyRead: layout.hidden.map(({ path }) => literal(path)),
    allowRead: exceptions.filter((path) => layout.accessAt(path) !== "hidden"),
  };
  const network = { allowedDomains: [], deniedDomains: [], httpProxyPort: (server.address() as AddressInfo).port };
  await mkdir(scratch);
  await writeFile(settings, JSON.stringify({ network, filesystem }));
  return {
    command: process.execPath,
    args: [program, "--settings", settings, "--", command.command, ...command.args],
    cwd: command.cwd ?? layout.cwd,
    env: { ...command.env, CLAUDE_CODE_TMPDIR: scratch },
    expose: () => Promise.reject(noAgents),
    reach: () => Promise.reject(noAgents),
    async release() {
      server.close();
      gateway.close();
      await rm(folder, { recursive: true, force: true }).catch(() => {});
    },
  };
}
