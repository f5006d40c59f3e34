import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { memoryStore, Orchestrator } from "@turnwise/core";
import { fakeModel, type OfflineAgent, type Script, scriptedServer } from "@turnwise/testing";
import { defineTool, toolResult } from "@turnwise/tools";
import type { Answer, ApprovalRequest, QuestionRequest, TurnwiseEvent } from "@turnwise/transcript";
import type { AgentProvider } from "@turnwise/transcript/provider";
import { onTestFinished, vi } from "vitest";
import { z } from "zod";
import { realAgent } from "./agents.ts";

type Options = ConstructorParameters<typeof Orchestrator>[0];
type SendOptions = Parameters<ReturnType<Orchestrator["conversation"]>["send"]>[1];

export const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** One test's real agent, scripted model and orchestrator. All are closed when the test ends. */
export async function workbench(
  name: "codex" | "claude-code",
  create: (options: OfflineAgent["options"]) => AgentProvider,
  options: Partial<Options> = {},
) {
  const server = await scriptedServer();
  const agent = await realAgent(name, server);
  const store = memoryStore();
  const foreign = fakeModel([], { id: "foreign", capabilities: { images: true } });
  const tools = [
    defineTool({
      name: "refund",
      description: "Refund an order",
      input: z.object({ amount: z.number().max(100) }),
      needsApproval: true,
      execute: async ({ amount }) => {
        await appendFile(join(agent.cwd, "refunds.txt"), `${amount}\n`);
        return `Refunded ${amount}`;
      },
    }),
    defineTool({
      name: "photo",
      description: "Photograph the parcel",
      input: z.object({}),
      execute: () =>
        toolResult({ output: "Parcel 7731", attachments: [{ type: "image", mediaType: "image/png", data: pixel }] }),
    }),
  ];
  const start = (changes?: Partial<Options>) => {
    const provider = create(agent.options);
    const app: Orchestrator = new Orchestrator({
      providers: [provider, foreign],
      tools,
      store,
      approve: (request) => {
        bench.approvals.push(request);
        return bench.answer(request);
      },
      ask: (request) => {
        bench.questions.push(request);
        return [["Blue"]];
      },
      ...options,
      ...changes,
    });
    return { provider, app, chat: app.conversation({ id: "bench", cwd: agent.cwd }) };
  };
  const bench = {
    ...start(),
    server,
    agent,
    foreign,
    approvals: [] as ApprovalRequest[],
    questions: [] as QuestionRequest[],
    answer: (_request: ApprovalRequest): Answer | Promise<Answer> => ({ decision: "allow" }),
    begin(script: Script, input = "Go.", sending?: SendOptions) {
      server.script(script);
      return bench.chat.send(input, { model: `${name}/${agent.model}`, ...sending });
    },
    async run(script: Script, input?: string, sending?: SendOptions) {
      const turn = bench.begin(script, input, sending);
      const events: TurnwiseEvent[] = [];
      for await (const event of turn) events.push(event);
      return { ...(await turn.result), events, notices: events.filter((event) => event.type === "notice") };
    },
    async restart(changes?: Partial<Options>) {
      await bench.app.close();
      Object.assign(bench, start(changes));
    },
    async sessionId() {
      return (await bench.chat.events()).findLast((event) => event.type === "session.bound")?.sessionId ?? "";
    },
    /** A file in the workspace, or `undefined`. */
    file(path: string) {
      const full = join(agent.cwd, path);
      return existsSync(full) ? readFileSync(full, "utf8") : undefined;
    },
    /** Runs the agent as its user would in a terminal. */
    terminal(...args: string[]) {
      const running = promisify(execFile)(agent.options.command, args, { env: agent.options.env, cwd: agent.cwd });
      running.child.stdin?.end();
      return running;
    },
    get lastRequest() {
      return server.requests.at(-1) as (typeof server.requests)[number];
    },
  };
  onTestFinished(async () => {
    await bench.app.close();
    await server.close();
    await agent.close();
  });
  return bench;
}

export function eventually<Value>(check: () => Value | Promise<Value>): Promise<Value> {
  return vi.waitFor(check, { timeout: 60_000, interval: 50 });
}

/** A command that runs until it is ended, and whose line no other process has. */
export function endlessCommand() {
  const line = `sleep 120.${process.pid}${Math.floor(Math.random() * 1e6)}`;
  return { line, isRunning: async () => (await processes()).some(({ command }) => command === line) };
}

/** The agent's processes: those that this test file started with these words on their command line. */
export async function childrenWith(words: string): Promise<number[]> {
  const rows = await processes();
  const under = (parent: number): typeof rows =>
    rows.filter((row) => row.parent === parent).flatMap((row) => [row, ...under(row.pid)]);
  return under(process.pid).flatMap(({ pid, command }) => (command.includes(words) ? [pid] : []));
}

async function processes() {
  const { stdout } = await promisify(execFile)("ps", ["-Aww", "-o", "pid=,ppid=,args="], { maxBuffer: 2 ** 26 });
  return stdout.split("\n").map((line) => {
    const [pid, parent, ...words] = line.trim().split(/\s+/);
    return { pid: Number(pid), parent: Number(parent), command: words.join(" ") };
  });
}
