// An ACP agent with the fewest capabilities. The last block of a prompt names what it is to do.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const waiting = new Map();
const ask = (method, params) =>
  new Promise((resolve) => waiting.set(method, resolve) && send({ id: method, method, params }));
const update = (sessionId, update) => send({ method: "session/update", params: { sessionId, update } });
const say = (sessionId, text, who = "agent") =>
  update(sessionId, { sessionUpdate: `${who}_message_chunk`, content: { type: "text", text } });
const servers = new Map();
let cost = 0;
let isSignedIn = !process.argv.includes("--sign-in");
let client;

const deeds = {
  echo: (_sessionId, prompt) => prompt.map(({ text }) => text),
  pid: () => process.pid,
  script: () => spawnSync("sh", ["-c", "sh try.sh > seen.txt"]).status,
  noise(sessionId) {
    console.log("A banner.");
    send({ id: 9999, result: {} });
    send({ method: "vendor/news" });
    update(sessionId, { sessionUpdate: "from_the_future" });
    update(sessionId, { sessionUpdate: "plan", entries: [{ content: "Think", status: "completed" }] });
    return "a\u2028b";
  },
  spend(sessionId) {
    cost += 0.25;
    update(sessionId, { sessionUpdate: "usage_update", cost: { amount: cost, currency: "USD" } });
    return "spent";
  },
  permission: (sessionId) =>
    ask("session/request_permission", {
      sessionId,
      toolCall: { toolCallId: "1", kind: "execute", rawInput: { command: "rm x" } },
      options: ["allow_always", "allow_once", "reject_always", "reject_once"].map((kind) => ({ kind, optionId: kind })),
    }),
  always: (sessionId) =>
    ask("session/request_permission", {
      sessionId,
      toolCall: { toolCallId: "1", kind: "execute", rawInput: { commands: ["ls", "rm x"] } },
      options: ["allow_always", "reject_always"].map((kind) => ({ kind, optionId: kind })),
    }),
  refuse: () => "No.",
  show(sessionId) {
    const blocks = [
      { type: "image", mimeType: "image/png", data: "AAAA" },
      { type: "audio", mimeType: "audio/wav", data: "AAAA" },
      { type: "resource_link", name: "a [draft]", uri: "file:///my (1).md" },
    ];
    for (const content of blocks) update(sessionId, { sessionUpdate: "agent_message_chunk", content });
    if (client.session?.notices) update(sessionId, { sessionUpdate: "notice", severity: "info", title: "Slow today" });
    return 1;
  },
  question: (sessionId) =>
    ask("elicitation/create", {
      sessionId,
      mode: "form",
      message: "Name?",
      requestedSchema: { properties: { name: { type: "string" } } },
    }),
  async tool(sessionId) {
    const [{ command, args, env }] = servers.get(sessionId);
    const server = spawn(command, args, { env: Object.fromEntries(env.map(({ name, value }) => [name, value])) });
    server.stdin.write(
      `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "greet", arguments: {} } })}\n`,
    );
    const [line] = await once(createInterface(server.stdout), "line");
    server.stdin.end();
    return JSON.parse(line).result.content[0].text;
  },
  crash() {
    console.error("Out of cheese.");
    process.exit(3);
  },
};

const methods = {
  initialize({ clientCapabilities }) {
    client = clientCapabilities;
    return {
      protocolVersion: process.argv.includes("--from-the-future") ? 2 : 1,
      agentCapabilities: { loadSession: !process.argv.includes("--forgetful"), sessionCapabilities: { list: {} } },
      authMethods: [
        { id: "browser", name: "Sign in" },
        { id: "paste", name: "Paste a key", type: "terminal" },
        { id: "api-key", name: "From the environment" },
      ],
    };
  },
  authenticate({ methodId }) {
    isSignedIn = methodId === "api-key" && !process.argv.includes("--no-key");
    return {};
  },
  "session/new"({ mcpServers }) {
    if (!isSignedIn) return { error: { code: -32000, message: "Authentication required" } };
    const sessionId = `s${servers.size}`;
    servers.set(sessionId, mcpServers);
    return { sessionId };
  },
  "session/list": ({ cursor }) => ({
    sessions: [
      { sessionId: cursor ? "newer" : "older", cwd: process.cwd(), updatedAt: cursor ? "2026-02-01" : "2026-01-01" },
    ],
    nextCursor: "again",
  }),
  "session/load"({ sessionId }) {
    say(sessionId, "Old question.", "user");
    update(sessionId, { sessionUpdate: "tool_call", toolCallId: "1", name: "look", rawInput: { at: 1 } });
    update(sessionId, { sessionUpdate: "tool_call_update", toolCallId: "1", status: "completed", rawOutput: "Fact." });
    say(sessionId, "Old answer.");
    return {};
  },
  async "session/prompt"({ sessionId, prompt }) {
    say(sessionId, JSON.stringify(await deeds[prompt.at(-1).text](sessionId, prompt)));
    return { stopReason: prompt.at(-1).text === "refuse" ? "refusal" : "end_turn" };
  },
};

createInterface(process.stdin).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (!method) waiting.get(id)(result);
  else if (id !== undefined) {
    const answer = await methods[method](params);
    send(answer.error ? { id, ...answer } : { id, result: answer });
  }
});
