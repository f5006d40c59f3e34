import type { Tool } from "@turnwise/tools";
import { Policy, Registry } from "@turnwise/tools/gate";
import type { EventBody, EventType, TurnwiseEvent } from "@turnwise/transcript";
import type { Plugin, Validation } from "@turnwise/transcript/plugin";
import type { Command, Store } from "@turnwise/transcript/store";
import { EventEmitter } from "eventemitter3";
import { closed } from "../errors.ts";
import { longId } from "../ids.ts";
import type { OrchestratorOptions } from "../options.ts";
import { Engine } from "../schedule/engine.ts";
import { memoryStore } from "../stores/memory.ts";
import { Targets } from "../targets.ts";
import { SessionPool } from "../turn/agent/pool.ts";
import type { Feed } from "./feed.ts";

/** `event` is every event. `error` is a failure that has no turn to report it, such as a listener's. */
export type Listeners = { [Type in EventType]: (event: TurnwiseEvent<Type>) => void } & {
  event: (event: TurnwiseEvent) => void;
  error: (error: unknown) => void;
};

/** A caller in this process who waits for a turn, with the parts of its options that cannot be stored. */
export interface Caller {
  turnId: string;
  /** False for one that only joined the turn. */
  sent: boolean;
  tools: Tool[];
  validateOutput?(value: unknown): Promise<Validation>;
  /** Ends its wait when the turn's ending cannot be stored. */
  fail(error: unknown): void;
}

/** What the parts of one orchestrator share. */
export class Runtime {
  readonly options: OrchestratorOptions;
  readonly store: Store;
  readonly targets: Targets;
  readonly registry: Registry;
  readonly policy: Policy;
  readonly plugins: readonly Plugin[];
  readonly sessions: SessionPool;
  readonly engine = new Engine(this);
  readonly emitter = new EventEmitter<Listeners>();
  readonly feeds = new Set<Feed>();
  /** By conversation. */
  readonly callers = new Map<string, Set<Caller>>();
  /** Plugins' `afterTurn` hooks that are still running. */
  readonly afterwork = new Set<{ conversationId: string; done: Promise<void> }>();
  readonly #work = new Set<Promise<unknown>>();
  readonly #lines = new Map<string, Promise<unknown>>();
  #closing: Promise<void> | undefined;

  constructor(options: OrchestratorOptions) {
    this.options = options;
    this.targets = new Targets(options.providers);
    this.registry = new Registry(options.tools, options.toolSets);
    this.plugins = options.plugins ?? [];
    this.sessions = new SessionPool(options.sessions);
    this.store = options.store ?? memoryStore();
    this.policy = new Policy(
      options.policy ?? [],
      [this.store, ...this.plugins].flatMap(({ dataPaths = [] }) => dataPaths),
    );
  }

  get closing(): boolean {
    return this.#closing !== undefined;
  }

  assertOpen(): void {
    if (this.closing) throw closed();
  }

  senderOf(conversationId: string, turnId: string): Caller | undefined {
    for (const caller of this.callers.get(conversationId) ?? [])
      if (caller.sent && caller.turnId === turnId) return caller;
    return undefined;
  }

  /** Stores a command and has it carried out. Resolves `false` if it was already there. */
  async post(conversationId: string, command: Command): Promise<boolean> {
    const posted = await this.store.post(conversationId, command);
    await this.engine.wake(conversationId);
    return posted;
  }

  /** Adds events to a conversation from outside its running turn. */
  record(conversationId: string, turnId: string | undefined, ...events: EventBody[]): void {
    this.inBackground(this.post(conversationId, { type: "record", id: longId(), turnId, events }));
  }

  /** Runs a conversation's requests in the order they were made, however long each takes to prepare. */
  inLine<Value>(conversationId: string, work: () => Promise<Value>): Promise<Value> {
    const result = this.#lines.get(conversationId)?.then(work) ?? work();
    const leave = (): void => void (this.#lines.get(conversationId) === line && this.#lines.delete(conversationId));
    const line = result.then(leave, leave);
    this.#lines.set(conversationId, line);
    this.inBackground(line);
    return result;
  }

  /** `close()` waits for this work. Its failure goes to the `error` listeners. */
  inBackground(work: Promise<unknown>): void {
    const tracked: Promise<unknown> = work.catch((error) => this.report(error)).then(() => this.#work.delete(tracked));
    this.#work.add(tracked);
  }

  report(error: unknown): void {
    try {
      this.emitter.emit("error", error);
    } catch {
      // An error listener that throws has nobody left to tell.
    }
  }

  close(): Promise<void> {
    this.#closing ??= Promise.resolve().then(() => this.#shutDown());
    return this.#closing;
  }

  async #shutDown(): Promise<void> {
    this.engine.stop();
    await this.#finishWork();
    await this.sessions.closeAll();
    await this.#finishWork();
    await Promise.all([...this.feeds].map((feed) => feed.finish()));
    const parts = [...this.plugins, ...this.targets.providers, this.options.scheduler];
    for (const part of parts) this.inBackground(Promise.resolve().then(() => part?.close?.()));
    await this.#finishWork();
    await this.store.close();
  }

  async #finishWork(): Promise<void> {
    while (this.#work.size > 0) await Promise.all(this.#work);
  }
}
