import { checkOptionNames } from "@turnwise/transcript/options";
import type { PluginHost, TurnInfo } from "@turnwise/transcript/plugin";
import type { Provider } from "@turnwise/transcript/provider";
import { invalidConfig } from "../errors.ts";
import { checkCount } from "../input.ts";
import type { ConversationOptions, Input, OrchestratorOptions, SendOptions } from "../options.ts";
import type { Listeners } from "../schedule/announcer.ts";
import type { Advanced, AdvanceOptions } from "../schedule/driver.ts";
import { type CalledFor, chatOnce, embed } from "../turn/stateless.ts";
import type { Erasure } from "./archive/sessions.ts";
import { Audit } from "./audit.ts";
import { Conversation } from "./conversation.ts";
import { Conversations } from "./conversations.ts";
import { checkHealth, type Health } from "./health.ts";
import { Inbox } from "./inbox.ts";
import { loadArchive } from "./load-archive.ts";
import { Models } from "./models.ts";
import { PolicyView } from "./policy.ts";
import { recover } from "./recover.ts";
import { Runtime } from "./runtime.ts";
import { Tasks } from "./tasks.ts";
import { Tools } from "./tools.ts";
import { type UsageQuery, type UsageRow, usageReport } from "./usage.ts";

/** One API and one event stream over models and agents. Making one starts nothing; `close()` ends all that it started. */
export class Orchestrator {
  readonly providers: readonly Provider[];
  readonly conversations: Conversations;
  readonly requests: Inbox;
  readonly tools: Tools;
  readonly models: Models;
  readonly policy: PolicyView;
  readonly tasks: Tasks;
  readonly audit: Audit;
  readonly #runtime: Runtime;

  constructor(options: OrchestratorOptions) {
    checkNode();
    checkOptions(options);
    const runtime = new Runtime(options);
    this.#runtime = runtime;
    this.providers = runtime.targets.providers;
    this.conversations = new Conversations(runtime);
    this.requests = new Inbox(runtime);
    this.tools = new Tools(runtime);
    this.models = new Models(runtime);
    this.policy = new PolicyView(runtime);
    this.tasks = new Tasks(runtime);
    this.audit = new Audit(runtime);
    for (const plugin of runtime.plugins) plugin.setup?.(pluginHost(runtime));
  }

  /** A handle: nothing is stored until it is used. A `cwd` or `owner` that differs from the stored one is a `conflict`. */
  conversation(options: ConversationOptions = {}): Conversation {
    return new Conversation(this.#runtime, options);
  }

  /** The answer to one message, in a new conversation. Rejects unless the turn ran to its end. */
  chat(input: Input, options?: SendOptions): Promise<string> {
    return this.conversation().send(input, options).text();
  }

  /**
   * Deletes a person's conversations and what plugins keep for them, and takes their name and words out of other
   * people's conversations, the audit trail and the meter. If it fails, call it again.
   */
  async erase(who: { owner: string }): Promise<Erasure> {
    const { erasePerson } = await import("./archive/person.ts");
    return erasePerson(this.#runtime, who);
  }

  /** Hears the events that this process stores. Returns the function that stops listening. */
  on<Name extends keyof Listeners>(name: Name, listener: Listeners[Name]): () => void {
    const { emitter } = this.#runtime.engine.announcer;
    emitter.on(name, listener as never);
    return () => void emitter.off(name, listener as never);
  }

  /** What all turns in the store have used, deleted ones too. Days come in order, and other groups dearest first. */
  async usage(query: UsageQuery): Promise<UsageRow[]> {
    this.#runtime.assertOpen();
    return usageReport(this.#runtime.store, query);
  }

  /** The status of each provider and of the store. `canary` also runs a small real turn on that model. */
  health(options?: { canary?: string | undefined }): Promise<Health> {
    return checkHealth(this.#runtime, options);
  }

  /**
   * Takes over the turns that a dead process left. Resolves once they are taken, not finished, to the ids of the
   * conversations with unfinished work. One whose owner lives, or is on another host, is taken when its lease ends.
   * An agent's turn that was cut off fails as `interrupted`, and this waits until its requests are closed. With
   * `continue` it goes on, and its approvals stay open.
   */
  recover(options: { continue?: boolean | undefined } = {}): Promise<string[]> {
    return recover(this.#runtime, options);
  }

  /** For a `scheduler`'s workers: runs a conversation until it is idle or waits. Safe to call at any time, anywhere. */
  async advance(conversationId: string, options?: Omit<AdvanceOptions, "onHeld">): Promise<Advanced> {
    this.#runtime.assertOpen();
    return this.#runtime.engine.advance(conversationId, options);
  }

  /**
   * Closes agents, plugins and the store. A running turn is interrupted, and stays in the store for `recover()`. A
   * model's is cancelled if it could not go on: with no `store`, or with functions that were passed to `send()`.
   */
  close(): Promise<void> {
    return this.#runtime.close();
  }
}

function pluginHost(runtime: Runtime): PluginHost {
  const { store, engine } = runtime;
  async function call<Value>(info: TurnInfo | undefined, work: (turn?: CalledFor) => Promise<Value>): Promise<Value> {
    engine.work.pluginCalls++;
    return work(info && engine.calledFor(info)).finally(() => engine.work.pluginCalls--);
  }
  return {
    store,
    report: (error) => engine.announcer.report(error),
    allowedModels: (turn) =>
      runtime.plugins.map((plugin) => plugin.allowedModels?.(turn)?.slice()).filter((list) => list !== undefined),
    eraseSources: async (conversationId, sourceIds) =>
      (await loadArchive()).requestErasure(engine, conversationId, sourceIds),
    models: {
      chat: (model, messages, options) =>
        call(options?.turn, (turn) => chatOnce(runtime, model, messages, { ...options, turn })),
      embed: (model, texts, options) =>
        call(options?.turn, (turn) => embed(runtime, model, texts, { ...options, turn })),
    },
  };
}

/** npm only warns of `engines`, and an older Node would fail later, somewhere obscure. */
function checkNode(): void {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major > 22 || (major === 22 && minor >= 13)) return;
  throw invalidConfig(
    `Turnwise needs Node 22.13 or later, and this is Node ${process.versions.node}.`,
    "Get one from https://nodejs.org.",
  );
}

const OPTIONS = {
  providers: true,
  tools: true,
  toolSets: true,
  store: true,
  files: true,
  policy: true,
  approve: true,
  ask: true,
  approvalTimeoutMs: true,
  allowUnenforced: true,
  sandbox: true,
  autoSandbox: true,
  instructions: true,
  maxSteps: true,
  maxRetries: true,
  summarizer: true,
  sessions: true,
  plugins: true,
  scheduler: true,
} as const;

function checkOptions(options: OrchestratorOptions): void {
  if (!options) throw invalidConfig("The orchestrator needs options.", "Pass at least { providers: […] }.");
  checkOptionNames("Orchestrator", options, OPTIONS);
  checkOptionNames("`sessions`", options.sessions, { max: true, idleTimeoutMs: true });
  checkCount("maxSteps", options.maxSteps, 1);
  checkCount("maxRetries", options.maxRetries, 0);
  checkCount("approvalTimeoutMs", options.approvalTimeoutMs, 1);
  checkCount("sessions.max", options.sessions?.max, 1);
  for (const name of ["approve", "ask"] as const) {
    const given: unknown = options[name];
    if (given !== undefined && given !== "inbox" && typeof given !== "function") {
      throw invalidConfig(`\`${name}\` is ${JSON.stringify(given)}.`, 'Pass a function, or "inbox".');
    }
  }
}
