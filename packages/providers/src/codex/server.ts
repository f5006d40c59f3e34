import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import { environmentOf, type Subprocess, startProcess, type WaitOptions } from "../agent/index.ts";
import { bypassProxy, type Loopback } from "../agent/loopback/server.ts";
import type { Confinable } from "../agent/options.ts";
import { Pool } from "../agent/pool.ts";
import { hookSetting, serveHook } from "./hooks.ts";
import type { LimitsUpdate } from "./limits.ts";
import { type Frame, program } from "./protocol.ts";

export interface Listener {
  receive(frame: Frame): void;
  exited(error: TurnwiseError): void;
}

/** A sub-agent may speak before its parent has told us its id. */
const unclaimedMs = 10_000;

const hookId = "hook-";

/** The key of a process that is only asked about Codex itself, and is ended if it hangs. */
export const PROBE = "probe";

/** Any other key is a setting for the whole process, as `-c` takes it. Nearly all sessions have none, and share one. */
export function serverPool(options: Confinable): Pool<AppServer> {
  const latest = new Map<string, Subprocess>();
  let lastStart: Promise<unknown> = Promise.resolve();
  const start = async (signal: AbortSignal, key: string): Promise<AppServer> => {
    // It holds the locks on its threads until it has exited.
    await latest.get(key)?.close();
    const isProbe = key === PROBE;
    return startServer({ ...options, isProbe }, isProbe ? undefined : key, signal, (process) => {
      latest.set(key, process);
      void process.exited.then(() => latest.get(key) === process && latest.delete(key));
    });
  };
  // One at a time: two that create Codex's databases at once can fail.
  return new Pool((signal, key) => {
    const starting = lastStart.then(() => start(signal, key));
    lastStart = starting.catch(() => {});
    return starting;
  });
}

export async function startServer(
  options: Confinable,
  setting: string | undefined,
  signal: AbortSignal,
  onStart?: (process: Subprocess) => void,
): Promise<AppServer> {
  // By default a thread stays locked long after we let go of it. This key cannot be set per thread.
  const settings = ["thread_unload_delay_secs=0", hookSetting, ...(setting ? [setting] : [])];
  // Its search runs at the vendor, where a sandbox does not see it. Each host that it reports to would be a question.
  if (options.launcher) settings.push('web_search="disabled"', "analytics.enabled=false", "features.plugins=false");
  const process = await startProcess(program, options, {
    args: ["app-server", ...settings.flatMap((each) => ["-c", each])],
    env: bypassProxy(environmentOf(options)),
    graceMs: 3000,
  });
  const server = new AppServer(process);
  onStart?.(process);
  try {
    await server.initialize(signal);
    return server;
  } catch (error) {
    await server.close();
    throw error;
  }
}

/** One `codex app-server`, which serves many threads over one pipe. */
export class AppServer {
  readonly process: Subprocess;
  /** Where Codex keeps the user's configuration. */
  home = "";
  /** Limits are the account's, so their updates name no thread. */
  onLimits: ((update: LimitsUpdate) => void) | undefined;
  readonly #listeners = new Map<string, Listener>();
  readonly #unclaimed = new Map<string, { frames: Frame[]; timer: NodeJS.Timeout }>();
  #lastId = 0;
  #hookEndpoint: Promise<Loopback> | undefined;

  constructor(process: Subprocess) {
    this.process = process;
    process.listen((message) => this.#receive(message));
    void process.exited.then((error) => {
      for (const { timer } of this.#unclaimed.values()) clearTimeout(timer);
      for (const listener of new Set(this.#listeners.values())) listener.exited(error);
    });
  }

  get closed(): boolean {
    return this.process.closed;
  }

  async close(): Promise<void> {
    await this.process.close();
    await this.#hookEndpoint?.then(
      ({ close }) => close(),
      () => {},
    );
  }

  /** Where the hook calls. Its calls take the same way to their session as Codex's own requests. */
  hookEndpoint(): Promise<Loopback> {
    this.#hookEndpoint ??= serveHook((frame) => {
      const id = `${hookId}${++this.#lastId}`;
      const answer = this.process.replies.wait<object | undefined>(id, { timeoutMs: Infinity });
      this.#receive({ ...frame, id });
      return answer;
    });
    return this.#hookEndpoint;
  }

  async initialize(signal: AbortSignal): Promise<void> {
    const clientInfo = { name: "turnwise", version: "1" };
    const params = { clientInfo, capabilities: { experimentalApi: true } };
    this.home = (await this.request<{ codexHome: string }>("initialize", params, { signal })).codexHome;
    this.process.send({ method: "initialized" });
  }

  /** Rejects with `bad-request` when Codex refuses. */
  request<Result>(method: string, params: object, options?: WaitOptions): Promise<Result> {
    const id = ++this.#lastId;
    return this.process.request(id, { id, method, params }, options);
  }

  /** Follows a list's cursor to its end, or to `limit` entries. */
  async list<Entry>(method: string, params: object, limit = Infinity): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (let cursor: string | null | undefined; entries.length < limit; ) {
      const query = { ...params, cursor, limit: Math.min(limit - entries.length, 100) };
      const page = await this.request<{ data: Entry[]; nextCursor?: string | null }>(method, query);
      entries.push(...page.data);
      if (!page.nextCursor || page.nextCursor === cursor) break;
      cursor = page.nextCursor;
    }
    return entries;
  }

  /** Answers a request of Codex's. No result is an error, which Codex takes as a refusal. */
  respond(id: number | string, result: object | undefined): void {
    if (String(id).startsWith(hookId)) this.process.replies.resolve(id, result);
    else this.process.send(result ? { id, result } : { id, error: { code: -32601, message: "Not supported" } });
  }

  /** Sends a thread's frames to the listener, starting with those that came early. */
  claim(threadId: string, listener: Listener): void {
    this.#listeners.set(threadId, listener);
    for (const frame of this.#takeUnclaimed(threadId)) listener.receive(frame);
  }

  /** Lets go of the listener's threads, so that another process may open them. It never rejects. */
  async release(listener: Listener): Promise<void> {
    const threadIds = [...this.#listeners].filter(([, owner]) => owner === listener).map(([threadId]) => threadId);
    for (const threadId of threadIds) this.#listeners.delete(threadId);
    const unload = async (threadId: string): Promise<unknown> => {
      const closed = this.process.replies.wait(`closed ${threadId}`, { timeoutMs: 5000 });
      const { status } = await Promise.race([
        this.request<{ status: string }>("thread/unsubscribe", { threadId }),
        closed.then(() => ({ status: "closed" })),
      ]);
      if (status !== "unsubscribed") this.process.replies.resolve(`closed ${threadId}`, undefined);
      return closed;
    };
    await Promise.allSettled(threadIds.map(unload));
  }

  #receive(message: JsonObject): void {
    // Codex numbers its own requests from 0, so an id alone does not make a reply.
    if (typeof message.method !== "string") {
      this.#settle(message);
      return;
    }
    const frame = message as unknown as Frame;
    const threadId: string | undefined = frame.params?.threadId;
    const listener = this.#listeners.get(threadId);
    if (frame.method === "thread/closed") this.process.replies.resolve(`closed ${threadId}`, undefined);
    if (frame.method === "account/rateLimits/updated") this.onLimits?.((message.params ?? {}) as LimitsUpdate);
    else if (listener) listener.receive(frame);
    else if (threadId) this.#hold(threadId, frame);
    else this.#refuse(frame);
  }

  #settle({ id, result, error }: JsonObject): void {
    if (!error) {
      this.process.replies.resolve(id as number, result);
      return;
    }
    const problem = `Codex refused a request: ${this.process.redact(String((error as JsonObject).message))}.`;
    const remedy = "Check its configuration and version with `turnwise doctor`.";
    this.process.replies.reject(id as number, new TurnwiseError({ code: "bad-request", problem, remedy }));
  }

  #hold(threadId: string, frame: Frame): void {
    const giveUp = (): void => {
      for (const held of this.#takeUnclaimed(threadId)) this.#refuse(held);
    };
    const entry = this.#unclaimed.get(threadId) ?? { frames: [], timer: setTimeout(giveUp, unclaimedMs).unref() };
    entry.frames.push(frame);
    this.#unclaimed.set(threadId, entry);
  }

  #takeUnclaimed(threadId: string): Frame[] {
    const entry = this.#unclaimed.get(threadId);
    clearTimeout(entry?.timer);
    this.#unclaimed.delete(threadId);
    return entry?.frames ?? [];
  }

  #refuse({ id }: Frame): void {
    if (id !== undefined) this.respond(id, undefined);
  }
}
