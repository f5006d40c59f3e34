// Records what the pinned Codex and Claude Code send, for their translators' unit tests. Run it after changing a pin:
// node --conditions=@turnwise/source tests/real/support/record-traffic.ts
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { type Reply, scriptedServer } from "@turnwise/testing";
import type { AgentHost } from "@turnwise/transcript/provider";
import { realAgent } from "./agents.ts";

const job = "The child's job.";
const own = {
  codex: {
    create: codex,
    plan: { name: "update_plan", input: { plan: [{ step: "Look", status: "pending" }] } },
    spawn: { name: "spawn_agent", namespace: "multi_agent_v1", input: { message: job } },
  },
  "claude-code": {
    create: claudeCode,
    plan: { name: "TaskCreate", input: { subject: "Look", description: "Look around" } },
    spawn: { name: "Agent", input: { description: job, prompt: job, subagent_type: "general-purpose" } },
  },
};

const host = {
  emit() {},
  wake() {},
  authorize: async () => ({ decision: "allow" }),
  callTool: async () => ({ text: "Refunded", isError: false }),
} as unknown as AgentHost;

async function record(
  name: keyof typeof own,
  scenario: string,
  replies: (cwd: string) => Reply[],
  child: Reply[] = [],
) {
  const server = await scriptedServer();
  const { options, model, cwd, home, close } = await realAgent(name, server);
  const parent = replies(cwd);
  server.script(async ({ messages }) => {
    const isChild = messages.some(
      (message) => message.role === "user" && JSON.stringify(message.parts).includes(`"${job}"`),
    );
    return (isChild ? await sleep(500, child) : parent).shift() ?? "Done.";
  });
  const config = join(home, ".codex/config.toml");
  if (name === "codex") await writeFile(config, (await readFile(config, "utf8")).replace("stream_max_retries = 0", ""));
  const log = join(home, "traffic.jsonl");
  const env = { ...options.env, CLAUDE_CODE_MAX_RETRIES: "2" };
  const provider = own[name].create({
    ...options,
    env,
    command: "sh",
    args: ["-c", `"$0" "$@" | tee ${log}`, options.command],
  });
  const tools = [{ name: "refund", description: "Refund", inputSchema: { type: "object" } }];
  const session = await provider.open({ cwd, model, history: [], tools, signal: new AbortController().signal }, host);
  await session.prompt({ input: [{ type: "text", text: "Go." }], model, settings: {} });
  await session.close();

  const text = (await readFile(log, "utf8"))
    .replaceAll(dirname(cwd), "/user")
    .replaceAll(server.url, "http://model.test");
  const frames = text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  // Handshakes describe the machine, and long strings are the agent's own prose.
  const kept = frames.filter(
    (frame) => frame.params?.threadId ?? (frame.type && !/^control_/.test(frame.type) && frame.subtype !== "init"),
  );
  const scrub = (_key: string, value: unknown) =>
    typeof value === "string" && (value.length > 200 || value.includes("turnwise-agent"))
      ? "(removed)"
      : (value ?? undefined);
  const target = join(import.meta.dirname, "../../../packages/providers/src", name, "fixtures", `${scenario}.jsonl`);
  await mkdir(dirname(target), { recursive: true });
  await writeFile(target, kept.map((frame) => `${JSON.stringify(frame, scrub)}\n`).join(""));
  await server.close();
  await close();
}

for (const name of ["codex", "claude-code"] as const) {
  const usage = { inputTokens: 100, outputTokens: 7, cacheReadTokens: 60 };
  await record(name, "tools", (cwd) => [
    { reasoning: ["Let me ", "look."], text: ["Look", "ing."], calls: [{ shell: "echo out; exit 3" }], usage },
    { calls: [own[name].plan] },
    { calls: [{ write: join(cwd, "new.txt"), content: "one\n" }] },
    { calls: [{ tool: "refund" }] },
  ]);
  await record(name, "retry", () => [{ text: ["Half ", "an ", "ans"], delayMs: 100, fault: "cut" }, "A whole answer."]);
  await record(name, "sub-agent", () => [{ calls: [own[name].spawn] }], [
    { calls: [{ shell: "echo child" }] },
    "The child's report.",
  ]);
}
