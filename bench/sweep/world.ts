// An orchestrator with one conversation to make calls on, and ways to make everything around it larger.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Conversation, Orchestrator, type SendOptions } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { promptAssembly } from "@turnwise/core/prompt";
import { team } from "@turnwise/core/team";
import { telemetry } from "@turnwise/core/telemetry";
import { webhooks } from "@turnwise/core/webhooks";
import { checkpoints } from "@turnwise/files";
import { type Knowledge, knowledge } from "@turnwise/knowledge";
import { defineAgent, defineModel } from "@turnwise/providers";
import { defineTool, type Tool } from "@turnwise/tools";
import type { OpenRequest, TurnwiseEvent } from "@turnwise/transcript";
import type { Lease, Store } from "@turnwise/transcript/store";

export function toolNamed(name: string, more = {}): Tool {
  return defineTool({ name, description: name, execute: () => "Done", ...more });
}

/** A message of tools' names gets a call of each, and "hold" never gets an answer. */
const model = defineModel({
  id: "bench",
  async step({ messages, signal }, emit) {
    const last = messages.at(-1);
    const part = last?.role === "user" ? last.parts.at(-1) : undefined;
    const name = part?.type === "text" ? part.text : "";
    if (name === "hold") await once(signal, "abort");
    const calls = name.split(" ").map((word) => ({ name: word, input: {} }));
    if (calls.every((call) => ["note", "pay", "write"].includes(call.name))) return { calls };
    emit({ type: "content.delta", text: "It ships today." });
    return { usage: { inputTokens: 10, outputTokens: 5 } };
  },
});

const enforced = { level: "enforced" } as const;
/** Not `fakeAgent`, which goes over its whole history at each prompt. A real agent does that in its own process. */
const agent = defineAgent({
  id: "agent",
  capabilities: { seed: true, resume: true, append: true, tools: true },
  coverage: { read: enforced, write: enforced, command: enforced, network: enforced },
  contextTokens: async () => 1e9,
  sessions: { list: async () => [], load: async () => ({ messages: [] }), resumeArgs: () => ["agent"] } as never,
  open: async ({ resume }, host) => ({
    id: resume?.sessionId ?? randomUUID(),
    async prompt() {
      host.emit({ type: "content.delta", itemId: "answer", text: "It ships today." });
      return {};
    },
    append: async () => {},
    cancel: async () => {},
    close: async () => {},
  }),
});

const receiver = createServer((_, response) => response.end()).listen(0, "127.0.0.1");
await once(receiver.unref(), "listening");

export class World {
  readonly app: Orchestrator;
  readonly chat: Conversation;
  readonly size: number;
  readonly folder: string;
  /** The store as the orchestrator has it, which counts `rows`. */
  readonly store: Store;
  readonly knowledge: Knowledge = knowledge();
  /** The events, conversations and commands that the store has handed over. */
  rows = 0;
  /** The ids of the chat's turns so far. The first wrote a file, and the second has a remembered approval. */
  readonly turnIds: string[] = [];
  readonly #store: Store;
  #sample: TurnwiseEvent[] = [];

  constructor(store: Store, folder: string, size: number, extra?: "plugins" | "files") {
    const cwd = join(folder, "project");
    mkdirSync(cwd);
    const write = toolNamed("write", { execute: () => writeFileSync(join(cwd, "note.txt"), randomUUID()) });
    const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
    const plugins = [
      governance({ pii: "redact", limits: [{ per: "user", windowMs: 86_400_000, tokens: 1e12 }] }),
      promptAssembly(),
      telemetry({ env: {}, log() {} }),
      webhooks({ url, secret: btoa("a secret for the benchmark") }),
      this.knowledge,
    ];
    this.folder = folder;
    this.store = this.#counted(store);
    this.app = new Orchestrator({
      providers: [
        model,
        agent,
        team({ id: "crew", planner: "bench", roles: { one: { model: "bench", description: "Works" } } }),
      ],
      tools: [toolNamed("note"), toolNamed("pay", { needsApproval: true }), write],
      approve: "inbox",
      store: this.store,
      plugins: extra === "plugins" ? plugins : [],
      files: extra === "files" ? checkpoints({ dir: join(folder, "files") }) : undefined,
    });
    this.chat = this.app.conversation({ id: "chat", owner: "ada", cwd });
    this.size = size;
    this.#store = store;
  }

  async start(): Promise<void> {
    this.turnIds.push(await this.say(this.chat, "write"));
    const paying = this.chat.send("pay");
    await this.app.requests.answer((await this.requestIn(this.chat)).id, { decision: "allow", remember: true });
    await paying.text();
    const turnId = await this.say(this.chat, "note");
    this.turnIds.push(paying.id, turnId);
    this.#sample = (await this.chat.events()).filter((event) => event.turnId === turnId);
  }

  /** Runs a turn to its end, and gives its id. */
  async say(chat: Conversation, text = "Hello", options: SendOptions = {}): Promise<string> {
    const turn = chat.send(text, options);
    assert.equal(await turn.text(), "It ships today.");
    return turn.id;
  }

  /** A new conversation with one turn. */
  async another(owner = "grace"): Promise<Conversation> {
    const chat = this.app.conversation({ owner });
    await this.say(chat, "note");
    return chat;
  }

  async requestIn({ id }: Conversation): Promise<OpenRequest> {
    for (;;) {
      const [request] = await this.app.requests.list({ conversationId: id });
      if (request) return request;
      await sleep(1);
    }
  }

  /** Stores copies of a turn with one call, which is much faster than running them. */
  async addTurns(id: string, owner: string, count: number): Promise<void> {
    await this.#store.create({ id, owner, title: "An order" });
    let lease: Lease | undefined;
    while (!lease) lease = (await this.#store.acquire(id, 60_000)) ?? (await sleep(1));
    const after = lease.conversation.lastSeq;
    const events: TurnwiseEvent[] = [];
    while (events.length < count * this.#sample.length) {
      const shift = (events.at(-1)?.seq ?? after) + 1 - Number(this.#sample[0]?.seq);
      const own = { conversationId: id, turnId: randomUUID(), at: Date.now() };
      for (const event of this.#sample) {
        const startSeq = event.type === "item.completed" && { startSeq: event.startSeq + shift };
        events.push({ ...event, ...own, ...startSeq, seq: event.seq + shift });
      }
    }
    await this.#store.append(lease, { after, events });
    await this.#store.release(lease);
  }

  #counted(store: Store): Store {
    const counting = (["read", "scan", "list", "commands", "get"] as const).map((name) => [
      name,
      async (...given: unknown[]) => {
        const result = await Reflect.apply(store[name], store, given);
        this.rows += (result?.items ?? result)?.length ?? 1;
        return result;
      },
    ]);
    return { ...store, ...Object.fromEntries(counting) };
  }
}
