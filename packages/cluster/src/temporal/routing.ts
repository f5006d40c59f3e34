import { createHash } from "node:crypto";
import type { Host } from "../postgres/dispatch.ts";

/**
 * The host for a turn that may use these providers, or `undefined` if no host has both one of them and the folder.
 * Earlier providers count first. A conversation keeps to one host as others come and go, since its session is there.
 */
export function chooseHost(hosts: Host[], providers: string[], conversationId: string, cwd = ""): Host | undefined {
  const rank = ({ name }: Host): string => createHash("sha256").update(`${name}\0${conversationId}`).digest("hex");
  const withFolder = hosts.filter(({ folders }) =>
    folders.some((folder) => asFolder(cwd).startsWith(asFolder(folder))),
  );
  withFolder.sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
  return providers.flatMap((provider) => withFolder.filter(({ agents }) => agents.includes(provider)))[0];
}

/** Not `node:path`, since the paths may be another system's. */
function asFolder(path: string): string {
  return `${path}/`.replace(/[\\/]+/g, "/");
}
