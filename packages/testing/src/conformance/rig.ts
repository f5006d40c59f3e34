/** The orchestrator, script and tools that the cases run on. */
import assert from "node:assert/strict";
import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore, Orchestrator } from "@turnwise/core";
import { defineTool } from "@turnwise/tools";
import {
  type ApprovalRequest,
  type Effect,
  isSettled,
  isTurnEnd,
  type Part,
  type TurnResult,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import type { Provider } from "@turnwise/transcript/provider";
import { eventually } from "../eventually.ts";
import { fakeModel } from "../fakes/model.ts";
import type { Scripted } from "../player.ts";
import type { Call, Script, ScriptRequest } from "../script.ts";
import { type ScriptedServer, scriptedServer } from "../server/server.ts";
import { type OwnCalls, withOwnCalls } from "./own-calls.ts";

/** The provider under test. */
export interface Subject {
  /** Called once for each orchestrator, which closes what it returns. */
  provider(): Provider;
  /** The part of the reference after the provider's id. */
  model?: string | undefined;
  /** Default: a temporary folder. */
  cwd?: string | undefined;
  /** The folder under which an agent keeps its settings and sessions. The cases on erasing and on status need it. */
  home?: string | undefined;
  /**
   * How another process makes the provider: it imports `module` (a URL or a package's name) and calls the export `name`
   * with `options`, which are JSON. That process has none of your variables but `PATH`, so leave `inheritEnv` out.
   */
  factory?: { module: string; name: string; options?: object | undefined } | undefined;
  /** More files, by relative path, that would make the agent run `command` or send its requests to `url`. */
  projectFiles?: ((bait: { command: string; url: string }) => Record<string, string>) | undefined;
  /** More names of files that the agent reads as a project's instructions. */
  instructionFiles?: string[] | undefined;
  /** Calls of the agent's own tools, where the script cannot tell them by their names or inputs. */
  calls?: OwnCalls | undefined;
  /** A call of the agent's own search of files' content, if that tool has an unusual name or input. */
  search?: ((pattern: string) => Call) | undefined;
  /** Set it if the agent passes text on only when its model has finished. It must then skip `text`. */
  holdsText?: boolean | undefined;
  /** Where the script goes, for a provider that does not use the server. */
  scripted?: Scripted | undefined;
  close?: (() => unknown) | undefined;
}

export type Setup = (server: ScriptedServer) => Subject | Promise<Subject>;

export interface Case {
  name: string;
  /** Gives the reason why the case does not apply to this provider, if there is one. */
  unless?(provider: Provider, subject: Subject): string | false;
  /** Resolves to a string if it finds such a reason only as it runs. */
  run(rig: Rig): Promise<unknown>;
}

export function unlessAgent({ kind }: Provider): string | false {
  return kind === "model" && "a model has no tools or files of its own";
}

export function enforces(provider: Provider, effect: Effect): boolean {
  return provider.kind === "agent" && provider.coverage[effect].level === "enforced";
}

export function unlessEnforced(effect: Effect): (provider: Provider) => string | false {
  return (provider) => {
    if (provider.kind === "model") return unlessAgent(provider);
    return !enforces(provider, effect) && `its ${effect} coverage is "${provider.coverage[effect].level}"`;
  };
}

type Decision = "allow" | "deny" | ((request: ApprovalRequest) => "allow" | "deny");
type Controls = Pick<ConstructorParameters<typeof Orchestrator>[0], "policy" | "plugins" | "sandbox">;

type Chat = ReturnType<Orchestrator["conversation"]>;
type Turn = ReturnType<Chat["send"]>;

export const instructions = "Always sign as the Lighthouse Keeper.";
export const denialReason = "The owner said no.";

export class Rig {
  /** Another provider, whose turns the subject must take up. */
  readonly foreign = fakeModel([], { id: "foreign" });
  readonly scripted: Scripted;
  readonly subject: Subject;
  readonly cwd: string;
  /** What the approver answers. It, and the three lists below, start afresh with each turn. */
  #decision: Decision = "allow";
  approvals: ApprovalRequest[] = [];
  refunds: unknown[] = [];
  events: TurnwiseEvent[] = [];
  provider!: Provider;
  app!: Orchestrator;
  chat!: Chat;

  readonly #server: ScriptedServer;
  readonly #store = memoryStore();
  #watching: Promise<void> | undefined;
  #conversations = 0;
  #chatFolder: string;

  static async open(setup: Setup): Promise<Rig> {
    const server = await scriptedServer();
    try {
      const subject = await setup(server);
      return new Rig(server, subject, subject.cwd ?? (await realpath(await mkdtemp(join(tmpdir(), "turnwise-")))));
    } catch (error) {
      await server.close();
      throw error;
    }
  }

  private constructor(server: ScriptedServer, subject: Subject, cwd: string) {
    this.#server = server;
    this.subject = subject;
    const scripted = subject.scripted ?? server;
    const { calls } = subject;
    this.scripted = calls ? { ...scripted, script: (next) => scripted.script(withOwnCalls(next, calls)) } : scripted;
    this.cwd = cwd;
    this.#chatFolder = cwd;
    this.#start();
  }

  get lastRequest(): ScriptRequest {
    return this.scripted.requests.at(-1) ?? assert.fail("The model got no request.");
  }

  get model(): string {
    return [this.provider.id, this.subject.model].filter(Boolean).join("/");
  }

  /** All that reached the model's service in this turn, side requests too. */
  get sent(): string {
    return JSON.stringify([...this.scripted.requests, ...this.#server.sideRequests]);
  }

  /** Starts a turn, and collects its events as they come. */
  begin(script: Script, input: string | Part[], decision: Decision = "allow", options?: { readOnly: true }): Turn {
    this.scripted.script(script);
    this.#decision = decision;
    this.approvals = [];
    this.refunds = [];
    const events: TurnwiseEvent[] = [];
    this.events = events;
    const turn = this.chat.send(input, { ...options, model: this.model });
    this.#watching = (async () => {
      for await (const event of turn) events.push(event);
    })();
    // A case that fails before `end` must not leave this to reject unheard.
    this.#watching.catch(() => {});
    return turn;
  }

  /** Waits for the turn, and checks what must hold for every turn. */
  async end(turn: Turn, status?: TurnResult["status"]): Promise<TurnResult> {
    const result = await turn.result;
    await this.#watching;
    assert.deepEqual(this.#server.rejections, [], "The server refused a request.");
    if (status) assert.equal(result.status, status, `The turn was ${result.status}. ${result.error?.message ?? ""}`);
    assert.deepEqual(this.events.filter(isTurnEnd), this.events.slice(-1), "A turn has one ending, and it comes last.");
    assert.deepEqual(
      result.activities.filter((activity) => !isSettled(activity)),
      [],
      "An activity was left open.",
    );
    assert.deepEqual((await this.chat.state()).requests, [], "A request was left open.");
    return result;
  }

  complete(script: Script, input: string | Part[], decision?: Decision): Promise<TurnResult> {
    return this.end(this.begin(script, input, decision), "completed");
  }

  /** Waits for something to happen while the turn runs. */
  async until(what: string, happened: () => unknown): Promise<void> {
    const probe = async (): Promise<boolean> => {
      if (await happened()) return true;
      const end = this.events.find(isTurnEnd);
      return end !== undefined && assert.fail(`The turn ended before ${what}: ${JSON.stringify(end)}`);
    };
    // The limit is long, as a real agent may have to start on a busy machine.
    await eventually(what, probe, 120_000);
  }

  /** Waits for the middle of an answer. */
  untilAnswering(): Promise<void> {
    if (this.subject.holdsText) return this.until("the model is called", () => this.scripted.requests.length > 0);
    return this.until("text is streamed", () => this.events.some(({ type }) => type === "content.delta"));
  }

  newConversation(cwd = this.cwd): void {
    this.#chatFolder = cwd;
    this.#conversations += 1;
    this.#decision = "allow";
    this.#join();
  }

  /** Goes on with the same conversation, in a new orchestrator with a new provider. */
  async restart(controls?: Controls): Promise<void> {
    await this.app.close();
    this.#start(controls);
  }

  async close(): Promise<void> {
    try {
      await this.app.close();
    } finally {
      await this.#server.close();
      await this.subject.close?.();
      if (!this.subject.cwd) await rm(this.cwd, { recursive: true, force: true });
    }
  }

  #start(controls?: Controls): void {
    const refund = defineTool({
      name: "refund",
      description: "Refund an order",
      input: { type: "object", properties: { amount: { type: "number", maximum: 100 } }, required: ["amount"] },
      needsApproval: true,
      execute: ({ amount }) => {
        this.refunds.push(amount);
        return `Refunded ${amount} euros.`;
      },
    });
    this.provider = this.subject.provider();
    this.app = new Orchestrator({
      ...controls,
      providers: [this.provider, this.foreign],
      tools: [refund],
      store: this.#store,
      instructions,
      approve: async (request) => {
        if (request.kind === "approval") this.approvals.push(request);
        const decision = typeof this.#decision === "function" ? this.#decision(request) : this.#decision;
        return decision === "allow" ? { decision } : { decision, reason: denialReason };
      },
    });
    this.#join();
  }

  #join(): void {
    this.chat = this.app.conversation({ id: `conformance-${this.#conversations}`, cwd: this.#chatFolder });
  }
}

/** How often the model was shown this text. */
export function timesShown({ messages }: ScriptRequest, text: string): number {
  return JSON.stringify(messages).split(text).length - 1;
}
