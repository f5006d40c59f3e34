import { type AgentOptions, type Subprocess, startProcess } from "../subprocess/index.ts";
import { program } from "./protocol.ts";
import { AppServer } from "./server.ts";

export interface Lease {
  server: AppServer;
  /** Whether nobody else uses the process. */
  readonly alone: boolean;
  release(): Promise<void>;
}

interface Shared {
  server: Promise<AppServer>;
  process?: Subprocess;
  users: number;
}

/** Shares one process. It starts with its first user, again after a crash, and ends with its last user. */
export class ServerPool {
  readonly #options: AgentOptions;
  #shared: Shared | undefined;
  /** The previous process holds the lock on its threads until it has exited. */
  #stopped: Promise<unknown> = Promise.resolve();

  constructor(options: AgentOptions) {
    this.#options = options;
  }

  async acquire(): Promise<Lease> {
    if (this.#shared?.process?.closed) void this.close();
    this.#shared ??= this.#start();
    const shared = this.#shared;
    shared.users++;
    let released: Promise<void> | undefined;
    const leave = async (): Promise<void> => {
      if (--shared.users === 0 && this.#shared === shared) await this.close();
    };
    try {
      return {
        server: await shared.server,
        get alone() {
          return shared.users === 1;
        },
        release: () => (released ??= leave()),
      };
    } catch (error) {
      await leave();
      throw error;
    }
  }

  async use<Result>(work: (server: AppServer) => Promise<Result>): Promise<Result> {
    const { server, release } = await this.acquire();
    return work(server).finally(release);
  }

  async close(): Promise<void> {
    const shared = this.#shared;
    this.#shared = undefined;
    if (shared) {
      const started = shared.process ? Promise.resolve() : shared.server.catch(() => {});
      this.#stopped = started.then(() => shared.process?.close());
    }
    await this.#stopped;
  }

  #start(): Shared {
    const start = async (): Promise<AppServer> => {
      // By default a thread stays locked long after we let go of it. This key cannot be set per thread.
      const args = ["app-server", "-c", "thread_unload_delay_secs=0"];
      shared.process = await startProcess(program, this.#options, { args, graceMs: 3000 });
      const server = new AppServer(shared.process);
      await server.initialize();
      return server;
    };
    const shared: Shared = { users: 0, server: this.#stopped.then(start) };
    return shared;
  }
}
