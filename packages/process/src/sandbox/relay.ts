/**
 * Carries connections across the network namespace. A script inside listens on loopback and connects to sockets of
 * the host's, in a folder that is read-only there. The host never connects to anything that the program could swap.
 */
import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import type { Command } from "@turnwise/transcript/sandbox";
import { parseObject, splitLines } from "../lines.ts";

/** Below the ports that the system hands out, so that no server of the host's gets the same. */
export const PROXY_PORT = 31_280;

/** Runs inside, as the program's parent. Its argument is the folder of the sockets. */
export const RELAY_SOURCE = `
const net = require("node:net"), { spawn } = require("node:child_process");
const toHost = (name) => net.connect({ path: process.argv[1] + "/" + name, allowHalfOpen: true });
const splice = (a, b) => {
  for (const [from, to] of [[a, b], [b, a]]) from.on("error", () => to.destroy()).pipe(to);
};
const fail = (words, code) => {
  require("node:fs").writeSync(2, words + "\\n");
  process.exit(code);
};
const actions = {
  listen: (port) => new Promise((done) => {
    const server = net.createServer({ allowHalfOpen: true, noDelay: true }, (s) => splice(s, toHost("port-" + port)));
    server.on("error", () => done(false)).listen(port, "127.0.0.1", () => done(true));
  }),
  async dial({ port, name }) {
    for (const host of ["127.0.0.1", "::1"]) {
      const socket = net.connect({ host, port, allowHalfOpen: true, noDelay: true });
      if (await new Promise((done) => socket.on("connect", () => done(true)).on("error", () => done(false))))
        return splice(socket, toHost(name)), true;
    }
    return false;
  },
  start({ command, args, cwd, env }) {
    spawn(command, args, { cwd, env, stdio: "inherit" })
      .on("error", (error) => fail(command + " could not be started in the sandbox: " + error.code, 127))
      .on("exit", (code, signal) => process.exit(code ?? 128 + require("node:os").constants.signals[signal]));
  },
  stop: (reason) => fail(reason, 125),
  ping() {},
};
const control = toHost("control").on("end", () => process.exit(125)).on("error", () => process.exit(125));
let rest = "", queue = Promise.resolve();
control.setEncoding("utf8").on("data", (text) => {
  const lines = (rest + text).split("\\n");
  rest = lines.pop();
  for (const { id, action, value } of lines.map((line) => JSON.parse(line)))
    queue = queue.then(() => actions[action](value)).then((ok) => control.write(JSON.stringify({ id, ok }) + "\\n"));
});`;

/** The host's end. What it is told before the script connects waits until then. */
export class Relay {
  readonly #folder: string;
  readonly #servers = new Set<Server>();
  readonly #sockets = new Set<Socket>();
  readonly #waiting = new Map<unknown, (ok: boolean) => void>();
  readonly #unsent: string[] = [];
  readonly #forwarded = new Set<number>();
  #control: Socket | undefined;
  #count = 0;
  #isClosed = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** The program starts once the ports that were forwarded before this are open. */
  async start(command: Command): Promise<void> {
    void this.#ask("start", command);
    const server = await this.#listen(join(this.#folder, "control"), (socket) => {
      // The first to connect is the script, since nothing else runs inside yet.
      server.close();
      this.#control = socket;
      const onLine = (line: string): void => {
        const { id, ok } = parseObject(line) ?? {};
        this.#waiting.get(id)?.(ok === true);
        this.#waiting.delete(id);
      };
      const read = splitLines(onLine, () => socket.destroy());
      socket.on("data", read).write(this.#unsent.splice(0).join(""));
    });
  }

  /** Gives the host each connection that the program makes to this port of its loopback. */
  async forward(port: number, accept: (socket: Socket) => void): Promise<void> {
    if (this.#isClosed || this.#forwarded.has(port)) return;
    this.#forwarded.add(port);
    await this.#listen(join(this.#folder, `port-${port}`), accept);
    void this.#ask("listen", port);
  }

  /** Resolves when the script has done all that it was told. */
  async settled(): Promise<void> {
    await this.#ask("ping");
  }

  /** Connects to a port inside. Gives nothing if nobody listens there. */
  async dial(port: number): Promise<Socket | undefined> {
    if (this.#isClosed) return undefined;
    const name = `dial-${++this.#count}`;
    const { promise, resolve } = Promise.withResolvers<Socket>();
    const server = await this.#listen(join(this.#folder, name), resolve);
    try {
      return (await this.#ask("dial", { port, name })) ? await promise : undefined;
    } finally {
      server.close();
      this.#servers.delete(server);
    }
  }

  /** Gives a port of the host's loopback that leads to this port inside. */
  async publish(port: number): Promise<number> {
    const server = await this.#listen({ port: 0, host: "127.0.0.1" }, async (socket) => {
      const inside = await this.dial(port).catch(() => undefined);
      if (inside) splice(socket, inside);
      else socket.destroy();
    });
    return (server.address() as AddressInfo).port;
  }

  /** Ends the program, with the reason as its last output. */
  stop(reason: string): void {
    void this.#ask("stop", reason);
  }

  close(): void {
    this.#isClosed = true;
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
    for (const resolve of this.#waiting.values()) resolve(false);
  }

  #ask(action: string, value?: unknown): Promise<boolean> {
    if (this.#isClosed) return Promise.resolve(false);
    const id = ++this.#count;
    const line = `${JSON.stringify({ id, action, value })}\n`;
    if (this.#control) this.#control.write(line);
    else this.#unsent.push(line);
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  async #listen(at: string | { port: number; host: string }, accept: (socket: Socket) => void): Promise<Server> {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
      this.#sockets.add(socket);
      accept(socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket)));
    });
    this.#servers.add(server);
    await once(server.listen(typeof at === "string" ? { path: at } : at), "listening");
    if (this.#isClosed) server.close();
    return server.on("error", () => {});
  }
}

/** Joins two connections, at the pace of the slower. */
export function splice(first: Socket, second: Socket): void {
  for (const [from, to] of [
    [first, second],
    [second, first],
  ] as const) {
    from.on("error", () => to.destroy()).on("close", () => to.destroySoon());
    from.pipe(to);
  }
}
