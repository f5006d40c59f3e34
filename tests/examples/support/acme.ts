// The program that examples/custom-agent.ts drives: a small agent with a shell, on the model server in its first argument.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import OpenAI from "openai";

const { ACME_API_KEY } = process.env;
const client = new OpenAI({ baseURL: process.argv[2], apiKey: ACME_API_KEY, maxRetries: 0 });
const tools = [{ type: "function", function: { name: "perform" } }];
const messages = [];
const send = (message) => console.log(JSON.stringify(message));
let stop = new AbortController();
let decide: (decision: string) => void;

async function run(id, command) {
  send({ type: "ask", id, text: command });
  if ((await new Promise((resolve) => (decide = resolve))) === "deny") return "Denied.";
  const child = spawn("sh", ["-c", command], { detached: true, stdio: ["ignore", "pipe", "ignore"] });
  const kill = () => process.kill(-child.pid);
  stop.signal.addEventListener("abort", kill);
  const output = await text(child.stdout);
  stop.signal.removeEventListener("abort", kill);
  if (!stop.signal.aborted) send({ type: "ran", id, text: output });
  return output;
}

async function answer() {
  const id = randomUUID();
  const stream = client.chat.completions.stream({ model: "m1", messages, tools }, { signal: stop.signal });
  const { content, tool_calls } = await stream.on("content", (text) => send({ type: "say", id, text })).finalMessage();
  messages.push({ role: "assistant", content, ...(tool_calls?.length && { tool_calls }) });
  for (const call of tool_calls ?? []) {
    const content = await run(call.id, JSON.parse(call.function.arguments).line);
    messages.push({ role: "tool", tool_call_id: call.id, content });
  }
  if (tool_calls?.length) await answer();
}

createInterface(process.stdin).on("line", async (line) => {
  const { type, instructions, input, decision } = JSON.parse(line);
  if (type === "decision") decide(decision);
  if (type === "cancel") stop.abort();
  if (type !== "prompt") return;
  stop = new AbortController();
  if (instructions && messages.length === 0) messages.push({ role: "system", content: instructions });
  messages.push({ role: "user", content: input.map((part) => part.text).join("\n") });
  await answer().catch((error) => {
    if (!stop.signal.aborted) throw error;
  });
  send({ type: "done" });
});
