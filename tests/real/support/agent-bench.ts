/** One orchestrator on a real agent, which a file's tests share since these programs are slow to start. */
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { type AgentName, fakeModel, type OfflineAgent, type Script, scriptedServer } from "@turnwise/testing";
import { defineTool, toolResult } from "@turnwise/tools";
import type { Answer, ApprovalRequest, EventType, MediaPart, TurnwiseEvent } from "@turnwise/transcript";
import type { AgentProvider } from "@turnwise/transcript/provider";
import { expect, vi } from "vitest";
import { z } from "zod";
import { isAlive } from "../../../packages/process/src/tree.ts";
import { realAgent } from "./agents.ts";

export const picture: MediaPart = {
  type: "image",
  mediaType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
};

export const waitFor = (happened: () => unknown) => vi.waitUntil(happened, { timeout: 120_000, interval: 20 });
export const gone = (pid: number) => waitFor(() => !isAlive(pid));

export type AgentBench = Awaited<ReturnType<typeof agentBench>>;

export async function agentBench(name: AgentName, make: (options: OfflineAgent["options"]) => AgentProvider) {
  const server = await scriptedServer();
  const agent = await realAgent(name, server);
  const { cwd, home, options } = agent;
  const provider = make(options);
  const foreign = fakeModel([], { id: "foreign", capabilities: { images: true } });
  const refund = defineTool({
    name: "refund",
    description: "Refund an order",
    input: z.object({ amount: z.number().max(100) }),
    needsApproval: true,
    execute: ({ amount }) => writeFile(join(cwd, `refund-${amount}`), "").then(() => "Refunded."),
  });
  const snapshot = defineTool({
    name: "snapshot",
    description: "Photograph the screen",
    input: z.object({}),
    execute: () => toolResult({ output: "The code is 4711.", attachments: [picture] }),
  });
  const allow = (): Answer | Promise<Answer> => ({ decision: "allow" });
  const app: Orchestrator = new Orchestrator({
    providers: [provider, foreign],
    tools: [refund, snapshot],
    policy: [{ effect: "command", match: "touch forbidden", decision: "deny" }],
    ask: async ({ questions }) => questions.map(({ options }) => [options?.[0]?.label ?? ""]),
    approve: async (request) => {
      state.approvals.push(request);
      return state.answer();
    },
  });
  const model = `${provider.id}/${agent.model}`;
  const chat = app.conversation({ cwd, model });
  type SendOptions = Omit<NonNullable<Parameters<typeof chat.send>[1]>, "output">;
  let events: TurnwiseEvent[] = [];
  let collecting: Promise<void> | undefined;
  const state = { approvals: [] as ApprovalRequest[], answer: allow };

  const send = (script: Script, sendOptions: SendOptions = {}, to = chat) => {
    server.script(script);
    const turn = to.send("Go.", { model, ...sendOptions });
    const seen: TurnwiseEvent[] = [];
    events = seen;
    collecting = (async () => {
      for await (const event of turn) seen.push(event);
    })();
    return turn;
  };
  const run = async (...args: Parameters<typeof send>) => {
    const result = await send(...args).result;
    await collecting;
    expect(result.error).toBeUndefined();
    expect(server.rejections).toEqual([]);
    return result;
  };
  /** The agent's process is the parent of the shell that runs its commands. */
  const agentPid = async (to = chat) => {
    const { activities } = await run([{ calls: [{ shell: "echo pid=$PPID" }] }, "Done."], {}, to);
    return Number(/pid=(\d+)/.exec(String(activities[0]?.output))?.[1] ?? expect.fail("No process id came back."));
  };

  const fixed = { app, chat, cwd, home, model, options, provider, server, foreign, send, run, agentPid };
  const bench = Object.assign(state, fixed, {
    eventsOf: <Type extends EventType>(type: Type) =>
      events.filter((event) => event.type === type) as TurnwiseEvent<Type>[],
    sessionId: async (of = chat) =>
      (await of.events()).findLast((event) => event.type === "session.bound")?.sessionId as string,
    async folder(folder: string) {
      const path = join(home, folder);
      await mkdir(path);
      return { cwd: path, chat: app.conversation({ cwd: path, model }) };
    },
    /** Asks the agent's own HTTP port. Finding it takes Linux's `/proc`. */
    statusWithoutPassword: async () => (await fetch(`http://127.0.0.1:${portOf(await agentPid())}/session`)).status,
    reset: () => void Object.assign(state, { approvals: [], answer: allow }),
    async close() {
      await app.close();
      await server.close();
      await agent.close();
    },
  });
  const lastRequest = () => server.requests.at(-1) ?? expect.fail("The model got no request.");
  return Object.defineProperty(bench, "lastRequest", { get: lastRequest }) as typeof bench & {
    readonly lastRequest: ReturnType<typeof lastRequest>;
  };
}

function portOf(pid: number): number {
  const sockets = readdirSync(`/proc/${pid}/fd`).flatMap((descriptor) => {
    try {
      return [readlinkSync(`/proc/${pid}/fd/${descriptor}`)];
    } catch {
      return [];
    }
  });
  const rows = readFileSync(`/proc/${pid}/net/tcp`, "utf8")
    .split("\n")
    .map((row) => row.trim().split(/\s+/));
  const listening = rows.find((row) => row[3] === "0A" && sockets.includes(`socket:[${row[9]}]`));
  return Number.parseInt(listening?.[1]?.split(":")[1] ?? expect.fail("The agent listens on no port."), 16);
}
