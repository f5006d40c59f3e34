/** Linux. The program gets namespaces of its own, and no network but the relay's sockets. */
import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "@turnwise/transcript";
import type { Confined } from "@turnwise/transcript/sandbox";
import { findIn, isAbsoluteFolder, pathEntries } from "../find.ts";
import type { Environment } from "../options.ts";
import { type Backend, type Job, notSetUp, unavailable } from "./backend.ts";
import { environmentInside } from "./environment.ts";
import { Guard } from "./guard.ts";
import { mountsFor } from "./mounts.ts";
import { holds, realPath } from "./paths.ts";
import { Gateway } from "./proxy.ts";
import { PROXY_PORT, RELAY_SOURCE, Relay } from "./relay.ts";

const ISOLATION = [
  ...["--unshare-all", "--unshare-user", "--disable-userns"],
  ...["--cap-drop", "ALL", "--die-with-parent", "--new-session"],
];

const INSTALL = "Install bubblewrap 0.8 or later, as with `apt install bubblewrap` or `dnf install bubblewrap`.";
const ALLOW_NAMESPACES =
  "Allow user namespaces. On Ubuntu, give bwrap an AppArmor profile with `userns,` in it. In Docker, add " +
  "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`.";

/** Finds bubblewrap and tries it, since a system may have it and still not let it work. */
export async function bubblewrap(env: Environment): Promise<Backend> {
  // `npm run` puts the project's own programs on the PATH, and a confined command could have written those.
  const folders = [process.env, env]
    .flatMap((each) => pathEntries(each, "linux"))
    .filter((folder) => isAbsoluteFolder(folder) && !folder.includes("/node_modules/"));
  const found = findIn([...folders.filter((folder) => folder === "/usr/bin"), ...folders], "bwrap", "linux");
  if (!found) throw unavailable("The sandbox needs bubblewrap, and there is no `bwrap` on the PATH.", INSTALL);
  const bwrap = realPath(found);
  const probe = [...ISOLATION, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/sh", "-c", ":"];
  await promisify(execFile)(bwrap, probe, { env: {}, timeout: 20_000 }).catch((error) => {
    const words = String(error.stderr ?? "").trim() || messageOf(error);
    const remedy = /unknown option/i.test(words) ? INSTALL : ALLOW_NAMESPACES;
    throw unavailable(`bubblewrap cannot confine a program here (${words}).`, remedy);
  });
  return (job) => confine(bwrap, job);
}

async function confine(bwrap: string, job: Job): Promise<Confined> {
  const { command, layout } = job;
  if (layout.writable.some((folder) => holds(folder, bwrap))) {
    throw unavailable(`${bwrap} is in a folder that the sandbox may write.`, "Install bubblewrap outside that folder.");
  }
  // Not in TMPDIR, which may be too long for the path of a socket.
  const folder = realPath(await mkdtemp("/tmp/turnwise-sandbox-"));
  const relay = new Relay(folder);
  const gateway = new Gateway(job, (port) => relay.dial(port));
  let guard: Guard | undefined;
  async function release(): Promise<void> {
    relay.close();
    gateway.close();
    await Promise.allSettled([guard?.close(), rm(folder, { recursive: true, force: true })]);
  }

  try {
    await writeFile(join(folder, "empty"), "");
    guard = new Guard(job, (reason) => relay.stop(reason));
    const { args, emptied } = mountsFor(layout, folder);
    const inside = {
      gateway,
      proxyPort: PROXY_PORT,
      directPorts: gateway.loopbackPorts,
      folder,
      scratch: "/tmp",
      hiddenFiles: emptied,
    };
    const env = await environmentInside(job, inside);
    const forward = (port: number): Promise<void> => relay.forward(port, (socket) => gateway.serve(port, socket));
    await relay.forward(PROXY_PORT, (socket) => gateway.proxy(socket));
    await Promise.all(gateway.loopbackPorts.map(forward));
    await relay.start({ ...command, cwd: realPath(command.cwd ?? layout.cwd), env });
    return {
      command: bwrap,
      args: [...ISOLATION, ...args, "--chdir", "/", realPath(process.execPath), "-e", RELAY_SOURCE, folder],
      cwd: "/",
      // The program's variables, such as LD_LIBRARY_PATH, must not act on bubblewrap, which starts outside.
      env: { ELECTRON_RUN_AS_NODE: "1" },
      async expose(url) {
        gateway.allow({ url });
        await forward(Number(new URL(url).port));
        await relay.settled();
        return url;
      },
      reach: async (url) => `http://127.0.0.1:${await relay.publish(Number(new URL(url).port))}`,
      release,
    };
  } catch (error) {
    await release();
    throw notSetUp(error);
  }
}
