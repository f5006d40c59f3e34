/** The least code that can run a turn on each agent: no gate, no log and no errors. */
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { get } from "node:http";
import { createInterface } from "node:readline";
import type { OfflineAgent } from "@turnwise/testing";

/** Runs one turn, and calls back with its first text. */
export type Drive = (onText: (text: string) => void) => Promise<unknown>;

const hi = [{ type: "text", text: "Hi." }];

function start({ options, cwd }: OfflineAgent, args: string[], env = options.env) {
  const child = spawn(options.command, [...(options.args ?? []), ...args], {
    env,
    cwd,
    stdio: ["pipe", "pipe", "ignore"],
  });
  const exited = once(child, "exit");
  return {
    child,
    lines: createInterface(child.stdout),
    close: () => Promise.all([exited, child.stdin.end(), child.kill()]),
  };
}

/** Emits each JSON line under its innermost kind. */
function connect(agent: OfflineAgent, args: string[]) {
  const { child, lines, close } = start(agent, args);
  const messages = new EventEmitter();
  lines.on("line", (line) => {
    const message = line.startsWith("{") && JSON.parse(line);
    const inner = message.params?.update?.sessionUpdate ?? (message.event ?? message.assistantMessageEvent)?.type;
    if (message) messages.emit(inner ?? message.method ?? message.type ?? "reply", message);
  });
  const send = (message: object) => child.stdin.write(`${JSON.stringify(message)}\n`);
  const request = async (method: string, params: object) => {
    send({ jsonrpc: "2.0", id: 1, method, params });
    return (await once(messages, "reply"))[0].result;
  };
  return { messages, send, request, close };
}

async function codex(agent: OfflineAgent) {
  const { messages, send, request, close } = connect(agent, ["app-server"]);
  await request("initialize", { clientInfo: { name: "bench", version: "1" } });
  send({ method: "initialized" });
  const { thread } = await request("thread/start", { cwd: agent.cwd });
  const drive: Drive = (onText) => {
    messages.once("item/agentMessage/delta", ({ params }) => onText(params.delta));
    send({ id: 1, method: "turn/start", params: { threadId: thread.id, input: hi } });
    return once(messages, "turn/completed");
  };
  return { drive, close };
}

async function claudeCode(agent: OfflineAgent) {
  const flags = "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages";
  const { messages, send, close } = connect(agent, [...flags.split(" "), "--model", agent.model]);
  const drive: Drive = (onText) => {
    messages.once("content_block_delta", ({ event }) => onText(event.delta.text));
    send({ type: "user", message: { role: "user", content: "Hi." } });
    return once(messages, "result");
  };
  return { drive, close };
}

function piFamily(lastEvent: string, ...flags: string[]) {
  return async (agent: OfflineAgent) => {
    const { messages, send, close } = connect(agent, ["--mode", "rpc", "--model", agent.model, ...flags]);
    const drive: Drive = (onText) => {
      messages.once("text_delta", ({ assistantMessageEvent }) => onText(assistantMessageEvent.delta));
      send({ type: "prompt", message: "Hi." });
      return once(messages, lastEvent);
    };
    return { drive, close };
  };
}

async function opencode(agent: OfflineAgent) {
  const password = randomUUID();
  const env = { ...agent.options.env, OPENCODE_SERVER_PASSWORD: password };
  const { lines, close } = start(agent, ["serve", "--port", "0"], env);
  let url: string | undefined;
  for await (const line of lines) {
    url = /listening on (\S+)/.exec(line)?.[1];
    if (url) break;
  }
  const headers = { authorization: `Basic ${btoa(`opencode:${password}`)}`, "content-type": "application/json" };
  const post = (path: string, body: object) =>
    fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) });
  const events = new EventEmitter();
  const [stream] = await once(get(`${url}/event`, { headers }), "response");
  const frames = createInterface(stream).on("line", (line) => {
    const event = line.startsWith("data:") && JSON.parse(line.slice(5));
    if (event) events.emit(event.type, event.properties);
  });
  const { id } = await (await post("/session", { title: "By hand" })).json();
  const drive: Drive = (onText) => {
    events.once("message.part.delta", ({ delta }) => onText(delta));
    return Promise.all([once(events, "session.idle"), post(`/session/${id}/prompt_async`, { parts: hi })]);
  };
  return { drive, close: () => Promise.all([frames.close(), stream.destroy(), close()]) };
}

async function gemini(agent: OfflineAgent) {
  const { messages, request, close } = connect(agent, []);
  await request("initialize", { protocolVersion: 1, clientCapabilities: {} });
  const { sessionId } = await request("session/new", { cwd: agent.cwd, mcpServers: [] });
  const drive: Drive = (onText) => {
    messages.once("agent_message_chunk", ({ params }) => onText(params.update.content.text));
    return request("session/prompt", { sessionId, prompt: hi });
  };
  return { drive, close };
}

export const byHand = {
  codex,
  "claude-code": claudeCode,
  pi: piFamily("agent_settled"),
  omp: piFamily("agent_end", "--no-title"),
  opencode,
  gemini,
};
