/** The orchestrator, script and tools that the cases run on. */
import assert from "node:assert/strict";
import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore, Orchestrator } from "@turnwise/core";
import { defineTool } from "@turnwise/tools";
import {
  type ApprovalRequest,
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
import type { Script, ScriptRequest } from "../script.ts";
import { type ScriptedServer, scriptedServer } from "../server/server.ts";

/** The provider under test. */
export interface Subject {
  /** Called once for each orchestrator, which closes what it returns. */
  provider(): Provider;
  /** The part of the reference after the provider's id. */
  model?: string;
  /** Default: a temporary folder. */
  cwd?: string;
  /** Where the script goes, for a provider that does not use the server. */
  scripted?: Scripted;
  close?(): unknown;
}

export type Setup = (server: ScriptedServer) => Subject | Promise<Subject>;

export interface Case {
  name: string;
  /** Gives the reason why the case does not apply to this provider, if there is one. */
  unless?(provider: Provider): string | false;
  run(rig: Rig): Promise<void>;
}

type Chat = ReturnType<Orchestrator["conversation"]>;
type Turn = ReturnType<Chat["send"]>;

export const instructions = "Always sign as the Lighthouse Keeper.";
export const denialReason = "The owner said no.";

export class Rig {
  /** Another provider, whose turns the subject must take up. */
  readonly foreign = fakeModel([], { id: "foreign" });
  readonly scripted: Scripted;
  readonly cwd: string;
  /** What the approver answers. It, and the three lists below, start afresh with each turn. */
  #decision: "allow" | "deny" = "allow";
  approvals: ApprovalRequest[] = [];
  refunds: unknown[] = [];
  events: TurnwiseEvent[] = [];
  provider!: Provider;
  app!: Orchestrator;
  chat!: Chat;

  readonly #server: ScriptedServer;
  readonly #subject: Subject;
  readonly #store = memoryStore();
  #watching: Promise<void> | undefined;
  #conversations = 0;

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
    this.#subject = subject;
    this.scripted = subject.scripted ?? server;
    this.cwd = cwd;
    this.#start();
  }

  get lastRequest(): ScriptRequest {
    return this.scripted.requests.at(-1) ?? assert.fail("The model got no request.");
  }

  /** Starts a turn, and collects its events as they come. */
  begin(script: Script, input: string | Part[], decision: "allow" | "deny" = "allow"): Turn {
    this.scripted.script(script);
    this.#decision = decision;
    this.approvals = [];
    this.refunds = [];
    const events: TurnwiseEvent[] = [];
    this.events = events;
    const turn = this.chat.send(input, { model: [this.provider.id, this.#subject.model].filter(Boolean).join("/") });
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

  complete(script: Script, input: string | Part[], decision?: "allow" | "deny"): Promise<TurnResult> {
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

  newConversation(): void {
    this.#conversations += 1;
    this.#decision = "allow";
    this.#join();
  }

  /** Goes on with the same conversation, in a new orchestrator with a new provider. */
  async restart(): Promise<void> {
    await this.app.close();
    this.#start();
  }

  async close(): Promise<void> {
    try {
      await this.app.close();
    } finally {
      await this.#server.close();
      await this.#subject.close?.();
      if (!this.#subject.cwd) await rm(this.cwd, { recursive: true, force: true });
    }
  }

  #start(): void {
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
    this.provider = this.#subject.provider();
    this.app = new Orchestrator({
      providers: [this.provider, this.foreign],
      tools: [refund],
      store: this.#store,
      instructions,
      approve: async (request) => {
        if (request.kind === "approval") this.approvals.push(request);
        return this.#decision === "allow" ? { decision: "allow" } : { decision: "deny", reason: denialReason };
      },
    });
    this.#join();
  }

  #join(): void {
    this.chat = this.app.conversation({ id: `conformance-${this.#conversations}`, cwd: this.cwd });
  }
}

/** How often the model was shown this text. */
export function timesShown({ messages }: ScriptRequest, text: string): number {
  return JSON.stringify(messages).split(text).length - 1;
}
