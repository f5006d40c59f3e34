import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { isIPv6 } from "node:net";
import { hostname, networkInterfaces } from "node:os";
import { messageOf, TurnwiseError } from "@turnwise/transcript";

const EVERYWHERE = ["0.0.0.0", "::"];

export async function listen(host: string, port: number): Promise<Server> {
  const server = createServer().listen(port, host);
  await once(server, "listening").catch((cause: NodeJS.ErrnoException) => {
    if (cause.code === "EADDRINUSE") {
      const problem = `Port ${port} is in use, perhaps by a workspace that is already running.`;
      const remedy = "Stop that program, or choose another port with --port (0 picks a free one).";
      throw new TurnwiseError({ code: "port-in-use", problem, remedy, cause });
    }
    const problem = `The workspace cannot listen on ${host}, port ${port} (${messageOf(cause)}).`;
    throw new TurnwiseError({ code: "invalid-input", problem, remedy: "Check --host and --port.", cause });
  });
  return server;
}

/** The names by which a browser reaches a server that listens on `host`. The first is the one to print. */
export function namesOf(host: string): string[] {
  const addresses = (): string[] =>
    Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
  const names = EVERYWHERE.includes(host) ? ["127.0.0.1", hostname(), ...addresses()] : [host];
  return names.map((name) => (isIPv6(name) ? `[${name}]` : name));
}
