import { setMaxListeners } from "node:events";
import { Policy, Registry } from "@turnwise/tools/gate";
import { closeProvider } from "@turnwise/transcript";
import type { Plugin } from "@turnwise/transcript/plugin";
import type { Store } from "@turnwise/transcript/store";
import { closed } from "../errors.ts";
import { currentHold } from "../holds.ts";
import type { OrchestratorOptions } from "../options.ts";
import { Rests } from "../rests.ts";
import { Engine } from "../schedule/engine.ts";
import { memoryStore } from "../stores/memory.ts";
import { Targets } from "../targets.ts";
import { SessionPool } from "../turn/agent/pool.ts";
import type { Services } from "../turn/services.ts";
import type { Feed } from "./feed.ts";
import { SharedReads } from "./shared-reads.ts";

/** What the handles of one orchestrator share. */
export class Runtime implements Services {
  readonly options: OrchestratorOptions;
  readonly store: Store;
  readonly targets: Targets;
  readonly registry: Registry;
  readonly policy: Policy;
  readonly readOnlyPolicy: Policy;
  readonly autoPolicy: Policy;
  readonly plugins: readonly Plugin[];
  readonly sessions: SessionPool;
  readonly engine: Engine;
  readonly feeds = new Set<Feed>();
  readonly reads: SharedReads;
  readonly #closing = new AbortController();
  #closed: Promise<void> | undefined;

  constructor(options: OrchestratorOptions) {
    this.options = options;
    this.registry = new Registry(options.tools, options.toolSets);
    this.plugins = options.plugins ?? [];
    this.sessions = new SessionPool(options.sessions);
    this.store = options.store ?? memoryStore();
    this.reads = new SharedReads(this.store);
    this.targets = new Targets(options.providers, new Rests(this.store));
    const dataPaths = [this.store, options.files, ...this.plugins].flatMap((part) => part?.dataPaths ?? []);
    this.policy = new Policy(options.policy ?? [], dataPaths);
    this.readOnlyPolicy = this.policy.readOnly();
    this.autoPolicy = this.policy.auto();
    this.engine = new Engine(this, this.closing, async (...erasure) =>
      (await import("./archive/sources.ts")).carryOutErasure(...erasure),
    );
    setMaxListeners(0, this.closing);
  }

  /** Aborts when `close()` is called. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  assertOpen(): void {
    if (this.closing.aborted) throw closed();
  }

  /** Runs a host's call after its earlier calls on that conversation. The signal aborts on a cancel or a close. */
  async inLine<Value>(conversationId: string, work: (signal: AbortSignal) => Promise<Value>): Promise<Value> {
    this.assertOpen();
    this.engine.work.assertOutsideLine(conversationId);
    return this.engine.work.inLine(conversationId, work);
  }

  close(): Promise<void> {
    this.#closed ??= Promise.resolve().then(() => this.#shutDown());
    this.#closing.abort(closed());
    const hold = currentHold(this.store);
    // Closing waits for plugins' hooks. If a hook calls `close()`, return at once, or it would wait for itself.
    return hold && hold.blocks !== "turn" ? Promise.resolve() : this.#closed;
  }

  async #shutDown(): Promise<void> {
    const { work } = this.engine;
    this.engine.stop();
    await work.finish();
    await this.sessions.closeAll();
    await work.finish();
    await Promise.all([...this.feeds].map((feed) => feed.finish()));
    const providers = this.targets.providers.map((provider) => ({ close: () => closeProvider(provider) }));
    const parts = [...this.plugins, ...providers, this.options.files, this.options.scheduler];
    // Run each `close` as a hook, so that one that stalls or calls `app.close()` cannot block this for ever.
    for (const part of parts) work.inHook("", async () => part?.close?.());
    await work.finish();
    await this.targets.rests.saved();
    await this.store.close();
  }
}
