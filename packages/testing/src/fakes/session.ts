import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { type FinishReason, messageOf, type Part } from "@turnwise/transcript";
import type {
  AgentHost,
  AgentSession,
  AuthorizeRequest,
  Message,
  OpenOptions,
  PromptOptions,
} from "@turnwise/transcript/provider";
import type { Player } from "../player.ts";
import { type Call, piecesOf } from "../script.ts";
import { play, usageOf } from "./play.ts";

/** A call that an agent runs itself. */
export type OwnCall = Exclude<Call, { name: string } | { tool: string }>;
export type Perform = (call: OwnCall, context: { cwd: string; signal: AbortSignal }) => string | Promise<string>;

interface Parts {
  player: Player;
  history: Message[];
  opened: OpenOptions;
  host: AgentHost;
  perform: Perform;
}

type Outcome = { text: string; isError: boolean };

export class FakeSession implements AgentSession {
  readonly id: string;
  readonly #parts: Parts;
  #running: { stop: AbortController; steering: Message[] } | undefined;

  constructor(id: string, parts: Parts) {
    this.id = id;
    this.#parts = parts;
  }

  async prompt(options: PromptOptions): Promise<{ reason?: FinishReason }> {
    const stop = new AbortController();
    const steering: Message[] = [{ role: "user", parts: options.input }];
    this.#running = { stop, steering };
    try {
      while (true) {
        this.#parts.history.push(...steering.splice(0));
        const { reason, called } = await this.#step(options, stop.signal);
        if (stop.signal.aborted || (!called && steering.length === 0)) return { reason };
      }
    } catch (error) {
      if (stop.signal.aborted) return {};
      throw error;
    } finally {
      this.#running = undefined;
    }
  }

  async steer(parts: Part[]): Promise<boolean> {
    this.#running?.steering.push({ role: "user", parts });
    return this.#running !== undefined;
  }

  async append(messages: readonly Message[]): Promise<void> {
    this.#parts.history.push(...messages);
  }

  async cancel(): Promise<void> {
    this.#running?.stop.abort();
  }

  close(): Promise<void> {
    return this.cancel();
  }

  async #step(
    { model, settings }: PromptOptions,
    signal: AbortSignal,
  ): Promise<{ reason?: FinishReason; called: boolean }> {
    const { player, history, opened, host } = this.#parts;
    const stepId = randomUUID();
    const request = {
      model,
      settings,
      signal,
      instructions: opened.instructions,
      tools: opened.tools,
      messages: history,
    };
    const reply = await play(player, request, (delta) => host.emit({ ...delta, itemId: `${stepId}-${delta.type}` }));
    const text = piecesOf(reply.text).join("");
    if (piecesOf(reply.reasoning).length > 0)
      host.emit({ type: "item.completed", itemId: `${stepId}-reasoning.delta`, kind: "reasoning" });
    if (text) host.emit({ type: "item.completed", itemId: `${stepId}-content.delta`, kind: "content" });
    const scripted = reply.finish ? [] : (reply.calls ?? []);
    host.emit({ type: "step.completed", usage: usageOf(reply), calls: scripted.length });

    const calls = scripted.map((call, index) => ({ id: `${stepId}-${index}`, call, ...nameAndInput(call) }));
    history.push({ role: "assistant", text, calls: calls.map(({ id, name, input }) => ({ id, name, input })) });
    for (const { id, call, name, input } of calls) {
      const outcome = await ("name" in call || "tool" in call
        ? host.callTool({ name, input, signal })
        : this.#runOwn(id, call, signal));
      history.push({ role: "tool", callId: id, name, ...outcome });
    }
    return { reason: reply.finish, called: calls.length > 0 };
  }

  async #runOwn(id: string, call: OwnCall, signal: AbortSignal): Promise<Outcome> {
    const {
      host,
      perform,
      opened: { cwd },
    } = this.#parts;
    const { decision, reason } = await host.authorize({ id, signal, ...nameAndInput(call), ...intentOf(call, cwd) });
    if (decision === "deny") return { text: reason ?? "Denied.", isError: true };

    let outcome: Outcome;
    try {
      outcome = { text: await perform(call, { cwd, signal }), isError: false };
    } catch (error) {
      outcome = { text: messageOf(error), isError: true };
    }
    outcome.text = (await host.screen(outcome)).text;
    const status = outcome.isError ? "failed" : "completed";
    if (!signal.aborted) host.emit({ type: "activity.upsert", activity: { id, status, output: outcome.text } });
    return outcome;
  }
}

function nameAndInput(call: Call): { name: string; input: unknown } {
  if ("shell" in call) return { name: "bash", input: { command: call.shell } };
  if ("write" in call) return { name: "write", input: { path: call.write, content: call.content } };
  if ("read" in call) return { name: "read", input: { path: call.read } };
  return { name: "name" in call ? call.name : call.tool, input: call.input ?? {} };
}

function intentOf(call: OwnCall, cwd: string): Pick<AuthorizeRequest, "kind" | "intent"> {
  if ("shell" in call)
    return { kind: "command", intent: { title: call.shell, actions: [{ effect: "command", target: call.shell }] } };
  const [kind, effect, title] =
    "write" in call ? (["edit", "write", call.write] as const) : (["read", "read", call.read] as const);
  return { kind, intent: { title, actions: [{ effect, target: resolve(cwd, title) }] } };
}
