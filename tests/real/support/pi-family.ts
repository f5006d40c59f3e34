/** What Pi and Oh My Pi must both do, beyond the conformance suite. The host here records, and decides nothing. */
import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Orchestrator } from "@turnwise/core";
import { omp, pi } from "@turnwise/providers/pi";
import { fakeModel, type OfflineAgent, type Script, type ScriptedServer, scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import type { Question, Settings } from "@turnwise/transcript";
import type {
  AgentEvent,
  AgentHost,
  AgentProvider,
  AgentSession,
  AuthorizeRequest,
  Message,
  OpenOptions,
} from "@turnwise/transcript/provider";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { realAgent } from "./agents.ts";

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const image = { type: "image", mediaType: "image/png", data: pixel } as const;
const tools = ["lookup", "bash"].map((name) => ({
  name,
  description: "A host tool",
  inputSchema: { type: "object", properties: { i: { type: "string" } } },
}));
export const patience = { timeout: 60_000, interval: 25 };

function exchange(id: string, fact: string): Message[] {
  return [
    { role: "user", parts: [{ type: "text", text: "Look it up." }] },
    {
      role: "assistant",
      text: "",
      calls: [{ id, name: "camera", input: { zoom: 2 } }],
      reasoning: "Foreign thoughts.",
    },
    { role: "tool", callId: id, name: "camera", text: fact, isError: false, attachments: [image] },
    { role: "assistant", text: "Found.", calls: [] },
  ];
}

/** One real agent with one warm session, which began as a handover. */
export class Bench {
  server!: ScriptedServer;
  agent!: OfflineAgent;
  provider!: AgentProvider;
  session!: AgentSession;
  events: AgentEvent[] = [];
  asked: AuthorizeRequest[] = [];
  questions: Question[] = [];
  called: { name: string; parents?: string[] }[] = [];
  wakes = 0;
  decide: AgentHost["authorize"] = async () => ({ decision: "allow" });

  readonly host: AgentHost = {
    emit: (event) => void this.events.push(event),
    authorize: (request) => {
      this.asked.push(request);
      return this.decide(request);
    },
    consult: async () => "allow",
    screen: async (result) => result,
    ask: async (questions) => {
      this.questions.push(...questions);
      return questions.map(({ options }) => [options?.at(-1)?.label ?? "Anything"]);
    },
    callTool: async (call) => {
      this.called.push(call);
      return { text: `Ran ${call.name}.`, isError: false };
    },
    spawn: () => Promise.reject(new Error("Pi spawns nothing through its host.")),
    wake: () => void this.wakes++,
  };

  open(options: Partial<OpenOptions> = {}, provider = this.provider): Promise<AgentSession> {
    const signal = new AbortController().signal;
    return provider.open(
      { cwd: this.agent.cwd, history: [], tools, instructions: "Be a keeper.", signal, ...options },
      this.host,
    );
  }

  prompt(
    script: Script,
    options: { text?: string; model?: string; settings?: Settings; decide?: AgentHost["authorize"] } = {},
  ) {
    const { text = "Go on.", model, settings = {}, decide = async () => ({ decision: "allow" }) } = options;
    Object.assign(this, { events: [], asked: [], questions: [], called: [], decide });
    this.server.script(script);
    return this.session.prompt({ input: [{ type: "text", text }], model, settings });
  }

  path(name: string): string {
    return join(this.agent.cwd, name);
  }

  get last() {
    return this.server.requests.at(-1) ?? expect.unreachable("The model got no request.");
  }

  get activities() {
    return this.events.flatMap((event) => (event.type === "activity.upsert" ? [event.activity] : []));
  }

  timesShown(text: string): number {
    return JSON.stringify(this.last.messages).split(text).length - 1;
  }
}

export function familyTests(name: "pi" | "omp", more: (bench: Bench) => void): void {
  const bench = new Bench();
  const folder = () => join(bench.agent.home, `.${name}`, "agent");
  const config = () => readFileSync(join(folder(), name === "pi" ? "settings.json" : "config.yml"), "utf8");
  const deny = async () => ({ decision: "deny", reason: "Not today." }) as const;
  let configBefore: string;

  beforeAll(async () => {
    bench.server = await scriptedServer();
    bench.agent = await realAgent(name, bench.server);
    configBefore = config();
    writeFileSync(join(folder(), "APPEND_SYSTEM.md"), "The user's own addition.");
    bench.provider = { pi, omp }[name](bench.agent.options);
    bench.session = await bench.open({ history: exchange("first0001", "The code is 7421.") });
  });

  afterAll(async () => {
    await bench.provider.close?.();
    await bench.server.close();
    await bench.agent.close();
  });

  test("is seeded with real calls, results and images, and gets what it missed once", async () => {
    await bench.prompt(["Seen."]);
    expect(bench.last.messages).toContainEqual(
      expect.objectContaining({ calls: [{ id: "first0001", name: "camera", input: { zoom: 2 } }] }),
    );
    expect(bench.last.images).toBe(1);
    const { id } = bench.session;
    await bench.session.append?.(exchange("second002", "The door is green."));
    await bench.prompt([{ calls: [{ shell: "touch appended" }] }, "Seen again."], { decide: deny });
    const results = bench.last.messages.flatMap((message) => (message.role === "tool" ? [message.text] : []));
    expect(results).toEqual(["7421", "green", "Not today."].map((text) => expect.stringContaining(text)));
    expect(["7421", "Seen.", "green", "Foreign thoughts"].map((text) => bench.timesShown(text))).toEqual([1, 1, 1, 0]);
    expect([bench.session.id, existsSync(bench.path("appended"))]).toEqual([id, false]);
  });

  test("adds the host's instructions once, and keeps the user's", () => {
    expect(bench.last.instructions.split("Be a keeper.")).toHaveLength(2);
    expect(bench.last.instructions).toContain("The user's own addition.");
  });

  test("reports a command's output and exit code", async () => {
    await bench.prompt([{ calls: [{ shell: "echo early; sleep 0.5; echo late; exit 3" }] }, "It failed."]);
    expect(bench.activities.at(-1)).toMatchObject({
      status: "failed",
      exitCode: 3,
      output: expect.stringContaining("early\nlate"),
    });
    expect(bench.events).toContainEqual(
      expect.objectContaining({ field: "output", text: expect.stringContaining("early") }),
    );
  });

  test("shows an edit's diff before it is made", async () => {
    writeFileSync(bench.path("poem.txt"), "roses\nviolets\n");
    const change =
      name === "pi"
        ? { edits: [{ oldText: "roses", newText: "tulips" }] }
        : { old_string: "roses", new_string: "tulips" };
    await bench.prompt([
      { calls: [{ read: "poem.txt" }] },
      { calls: [{ name: "edit", input: { path: "poem.txt", ...change } }] },
      "Edited.",
    ]);
    const diffs = [{ path: bench.path("poem.txt"), patch: expect.stringContaining("-roses\n+tulips\n violets") }];
    expect(bench.asked.map(({ intent }) => intent)).toMatchObject([
      { actions: [{ effect: "read", target: bench.path("poem.txt") }] },
      { actions: [{ effect: "write", target: bench.path("poem.txt") }], diffs },
    ]);
    expect(bench.activities).toContainEqual(expect.objectContaining({ diffs }));
    expect(readFileSync(bench.path("poem.txt"), "utf8")).toBe("tulips\nviolets\n");
  });

  test("names to the gate the very file that is written", async () => {
    const paths = ["~/home.txt", `@${bench.agent.home}/at.txt`, "@plain.txt", "~tilde.txt", "a\u00a0b.txt"];
    if (name === "pi") paths.push(`file://${bench.agent.home}/url.txt`);
    await bench.prompt([{ calls: paths.map((write) => ({ write, content: write })) }, "Written."]);
    expect(bench.asked.map(({ intent }) => readFileSync(intent.actions[0]?.target ?? "", "utf8")).sort()).toEqual(
      paths.sort(),
    );
  });

  test("runs what the approver changed, not what the model wrote", async () => {
    const decide = async () => ({ decision: "allow", input: { command: "touch changed" } }) as const;
    await bench.prompt([{ calls: [{ shell: "touch original" }] }, "Done."], { decide });
    expect([existsSync(bench.path("original")), existsSync(bench.path("changed"))]).toEqual([false, true]);
    expect(() => bench.asked[0]?.describe?.({ command: 7 })).toThrow();
  });

  test("blocks a call when the host fails", async () => {
    await bench.prompt([{ calls: [{ shell: "touch unasked" }] }, "Done."], {
      decide: () => Promise.reject(new Error("down")),
    });
    expect([bench.asked.length, existsSync(bench.path("unasked"))]).toEqual([1, false]);
  });

  test("keeps its own shell gated when a host tool has the same name", async () => {
    await bench.prompt([{ calls: [{ name: "host_bash", input: {} }, { shell: "touch shadowed" }] }, "Done."], {
      decide: deny,
    });
    expect(bench.called).toMatchObject([{ name: "bash" }]);
    expect([bench.asked.length, existsSync(bench.path("shadowed"))]).toEqual([1, false]);
  });

  test("only reads in plan mode", async () => {
    await bench.prompt([{ calls: [{ shell: "touch planned" }, { read: "poem.txt" }] }, "A plan."], {
      settings: { mode: "plan" },
    });
    expect([bench.asked.map(({ kind }) => kind), existsSync(bench.path("planned"))]).toEqual([["read"], false]);
  });

  test("asks questions and shows plans", async () => {
    const questions = [{ text: "Which?", options: [{ label: "Tea" }, { label: "Cocoa" }] }];
    const entries = [{ text: "Boil water", status: "running" }];
    const plan =
      name === "pi"
        ? { name: "update_plan", input: { entries } }
        : { name: "todo", input: { op: "init", list: [{ phase: "Brew", items: ["Boil water"] }] } };
    await bench.prompt([{ calls: [plan] }, { calls: [{ name: "ask_user", input: { questions } }] }, "Cocoa it is."]);
    expect(bench.questions).toEqual(questions);
    expect(bench.last.results[0]?.text).toContain("Cocoa");
    expect(bench.events).toContainEqual({ type: "plan.updated", entries });
    expect([bench.asked, bench.activities]).toEqual([[], []]);
  });

  test("switches model and effort for one prompt", async () => {
    const chosen = () => [bench.last.model, (bench.last.raw.body as { reasoning_effort?: string }).reasoning_effort];
    await bench.prompt(["As usual."]);
    const usual = chosen();
    await bench.prompt(["Second."], { model: "mock/m2", settings: { effort: "low", temperature: 0 } });
    expect(chosen()).toEqual(["m2", "low"]);
    expect(bench.events).toContainEqual(expect.objectContaining({ code: "setting-ignored" }));
    await bench.prompt(["As before."]);
    expect(chosen()).toEqual(usual);
    await expect(bench.prompt([], { model: "mock/m9" })).rejects.toMatchObject({ code: "unknown-model" });
  });

  test("gives the model a message that looks like one of the agent's commands", async () => {
    await bench.prompt(["Just text."], { text: "/model mock/m2" });
    expect([bench.last.model, bench.timesShown("/model mock/m2")]).toEqual(["m1", 1]);
  });

  test("cancels while an approval is open, and withdraws it", async () => {
    const done = bench.prompt([{ calls: [{ shell: "touch pending" }] }, "Never."], {
      decide: () => new Promise(() => {}),
    });
    await vi.waitFor(() => expect(bench.asked).toHaveLength(1), patience);
    await bench.session.cancel();
    await done;
    expect([bench.asked[0]?.signal?.aborted, existsSync(bench.path("pending"))]).toEqual([true, false]);
    expect([bench.server.requests.length, bench.session.closed]).toEqual([1, false]);
  });

  test("steers after a running command, and not when idle", async () => {
    const done = bench.prompt([{ calls: [{ shell: "touch started; sleep 1; echo finished" }] }, "Steered."]);
    await vi.waitFor(() => expect(existsSync(bench.path("started"))).toBe(true), patience);
    expect(await bench.session.steer?.([{ type: "text", text: "Turn left." }])).toBe(true);
    await done;
    expect(bench.timesShown("Turn left.")).toBe(1);
    expect(bench.activities.at(-1)).toMatchObject({
      status: "completed",
      exitCode: 0,
      output: expect.stringContaining("finished"),
    });
    expect(await bench.session.steer?.([{ type: "text", text: "Too late." }])).toBe(false);
  });

  // Oh My Pi answers a cut-off reply by compacting, which would take the history that later tests look for.
  test.each(name === "pi" ? (["length", "refusal"] as const) : (["refusal"] as const))(
    "ends with the reason %s",
    async (finish) => {
      expect(await bench.prompt([{ text: "No more.", finish }])).toEqual({ reason: finish });
    },
  );

  more(bench);

  test("leaves no steering message to run after a cancel, and resumes by id, gated", async () => {
    const { id } = bench.session;
    const done = bench.prompt([{ text: "Slowly", hold: true }]);
    await bench.server.waitForRequest(1);
    await bench.session.steer?.([{ type: "text", text: "Stale steering." }]);
    await bench.session.cancel();
    await done;
    expect(bench.session.closed).toBe(name === "omp");
    await bench.session.close();
    bench.session = await bench.open({ resume: { sessionId: id } });
    await bench.prompt([{ calls: [{ shell: "touch resumed" }] }, "Back."], { decide: deny });
    expect([bench.session.id, bench.asked.length, existsSync(bench.path("resumed"))]).toEqual([id, 1, false]);
    expect([bench.timesShown("7421"), bench.server.requests.length, bench.last.prompt]).toEqual([
      1,
      2,
      expect.stringContaining("Go on."),
    ]);
  });

  test("fails the prompt when its process dies", async () => {
    const done = bench.prompt([
      { calls: [{ name: "bash", input: { command: name === "pi" ? "kill -9 $PPID" : "sh -c 'kill -9 $PPID'" } }] },
      "Never.",
    ]);
    await expect(done).rejects.toMatchObject({ code: "cli-crashed" });
    expect(bench.session.closed).toBe(true);
  });

  test("is reopened by the agent's own resume command, and that is listed and loaded untouched", async () => {
    const { id, state } = bench.session;
    const { file } = state as { file: string };
    const { command, args, env } = bench.agent.options;
    bench.server.script(["From the terminal."]);
    const running = promisify(execFile)(
      command,
      [...args, name === "pi" ? "--session" : "--resume", id, "-p", "Hello again."],
      { env, cwd: bench.agent.cwd },
    );
    running.child.stdin?.end();
    expect((await running).stdout).toContain("From the terminal.");
    expect(bench.timesShown("7421")).toBe(1);

    const before = [statSync(file).mtimeMs, readFileSync(file, "utf8")];
    const sessions = await bench.provider.sessions?.list({ cwd: bench.agent.cwd });
    expect(sessions).toEqual([{ id, cwd: bench.agent.cwd, title: "Look it up.", updatedAt: expect.any(Number) }]);
    expect(await bench.provider.sessions?.list({ cwd: bench.agent.home })).toEqual([]);
    const { messages = [] } = (await bench.provider.sessions?.load(id)) ?? {};
    expect(messages[2]).toEqual(exchange("first0001", "The code is 7421.")[2]);
    expect(messages.at(-1)).toMatchObject({ role: "assistant", text: "From the terminal." });
    expect([statSync(file).mtimeMs, readFileSync(file, "utf8")]).toEqual(before);
  });

  test("reports a session that is gone, or is another directory's", async () => {
    const resume = { sessionId: bench.session.id, state: bench.session.state };
    await expect(bench.open({ resume, cwd: bench.agent.home })).rejects.toMatchObject({ code: "session-lost" });
    for (const each of readdirSync(join(folder(), "sessions")))
      rmSync(join(folder(), "sessions", each), { recursive: true });
    await expect(bench.open({ resume })).rejects.toMatchObject({ code: "session-lost" });
  });

  test("obeys the policy through an orchestrator, also after a handover and back", async () => {
    const refunds: number[] = [];
    const refund = defineTool({
      name: "refund",
      description: "Refund an order",
      input: z.object({ amount: z.number().refine((amount) => amount <= 100, "The most is 100") }),
      execute: ({ amount }) => void refunds.push(amount),
    });
    const other = fakeModel([{ calls: [{ tool: "refund", input: { amount: 63 } }] }, "Settled elsewhere."]);
    const app = new Orchestrator({
      providers: [{ pi, omp }[name](bench.agent.options), other],
      tools: [refund],
      policy: [
        { effect: "command", match: "touch *", decision: "deny" },
        { effect: "command", match: "mkdir *", decision: "allow" },
      ],
    });
    onTestFinished(() => app.close());
    const chat = app.conversation({ cwd: bench.agent.cwd });
    const calls = [
      { shell: "mkdir by-rule" },
      { shell: "mkdir a && touch forbidden" },
      { tool: "refund", input: { amount: 5000 } },
    ];
    bench.server.script([{ calls }, "Tried."]);
    const { activities } = await chat.send("Try these.", { model: name }).result;
    expect(activities.map(({ status }) => status).sort()).toEqual(["completed", "denied", "failed"]);
    expect(["by-rule", "a", "forbidden"].map((file) => existsSync(bench.path(file)))).toEqual([true, false, false]);
    expect(refunds).toEqual([]);

    await chat.send("Settle it.", { model: "fake" }).text();
    bench.server.script(["Noted."]);
    expect(await chat.send("And now?", { model: name }).text()).toBe("Noted.");
    expect(["Try these.", '"amount":63', "Settled elsewhere."].map((text) => bench.timesShown(text))).toEqual([
      1, 1, 1,
    ]);
    const bound = (await chat.events()).flatMap((event) => (event.type === "session.bound" ? [event.sessionId] : []));
    expect(new Set(bound).size).toBe(1);
  });

  test("lists models, and has left the user's settings alone", async () => {
    expect(await bench.provider.models()).toMatchObject([{ id: "mock/m1", isDefault: true }, { id: "mock/m2" }]);
    expect(await bench.provider.status()).toMatchObject({ available: true, installed: true });
    expect(config()).toBe(configBefore);
  });
}
