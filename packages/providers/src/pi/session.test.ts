/** The turns of the protocol that the real agents cannot be made to take at will, played by a small program. */
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import type { AgentEvent, AgentHost, AgentProvider } from "@turnwise/transcript/provider";
import { afterEach, expect, test, vi } from "vitest";
import { MARKER } from "./extension.ts";
import { omp } from "./index.ts";

let provider: AgentProvider;
let events: AgentEvent[];
afterEach(() => provider.close?.());

function open(onCommand: string, { loadsGate = true } = {}) {
  const program = `
    const send = (frame) => console.log(JSON.stringify(frame));
    const say = (text) => ({ type: "message_end", message: { role: "assistant", content: text } });
    if (${loadsGate}) send({ type: "extension_ui_request", method: "setStatus", statusKey: "${MARKER}" });
    require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
      const command = JSON.parse(line);
      const reply = (fields) => send({ type: "response", id: command.id, command: command.type, success: true, ...fields });
      if (command.type === "get_state") return reply({ data: { sessionId: "s" } });
      if (command.type === "negotiate_protocol" || command.type === "set_subagent_subscription") return reply();
      ${onCommand}
    });`;
  provider = omp({
    command: process.execPath,
    args: ["-e", program, "--"],
    inheritEnv: false,
    env: { MY_API_KEY: "sk-very-secret-value" },
  });
  events = [];
  const host = { emit: (event: AgentEvent) => events.push(event) } as unknown as AgentHost;
  return provider.open({ cwd: tmpdir(), history: [], tools: [], signal: new AbortController().signal }, host);
}

const hello = { input: [{ type: "text", text: "Hello" } as const], settings: {} };
const answers = () => events.flatMap((event) => (event.type === "item.completed" ? [event.text] : []));

test("refuses to run when the gate did not load", async () => {
  await expect(open("", { loadsGate: false })).rejects.toMatchObject({ code: "policy-not-enforced" });
});

test("joins a frame whose chunks split a character", async () => {
  const session = await open(`
    reply();
    [...Buffer.from(JSON.stringify(say("世界")))].forEach((byte, index, all) =>
      send({ type: "rpc_chunk", index, count: all.length, data: Buffer.of(byte).toString("base64") }));
    send({ type: "agent_end" });`);
  await session.prompt(hello);
  expect(answers()).toEqual(["世界"]);
});

test.each([
  ["a second reply", `reply(); reply({ success: false, error: "Busy with sk-very-secret-value" });`],
  ["a reply without an id", `reply({ id: undefined, success: false, error: "Busy with sk-very-secret-value" });`],
])("fails on %s, without the secret in it", async (_name, onCommand) => {
  const { message } = await (await open(onCommand)).prompt(hello).catch((error) => error);
  expect(message).toContain("Busy with");
  expect(message).not.toContain("very-secret");
});

test.each([
  `reply({ data: { agentInvoked: false } });`,
  `reply(); send({ type: "prompt_result", agentInvoked: false });`,
])("ends a prompt that starts no run: %s", async (onCommand) => {
  expect(await (await open(onCommand)).prompt(hello)).toEqual({ reason: "done" });
});

test("a steering message that crosses the end of the run still gets its answer in that prompt", async () => {
  const session = await open(`
    if (command.streamingBehavior !== "steer") return reply(), send(say("First"));
    send({ type: "agent_end" });
    reply();
    send({ type: "agent_start" });
    send({ type: "message_start", message: { role: "user", content: command.message } });
    setTimeout(() => [say("Second"), { type: "agent_end" }].forEach(send), 50);`);
  const done = session.prompt(hello);
  await vi.waitFor(() => expect(answers()).toEqual(["First"]), { timeout: 30_000 });
  expect(await session.steer?.([{ type: "text", text: "More" }])).toBe(true);
  await done;
  expect(answers()).toEqual(["First", "Second"]);
});

test("a cancel that comes before the prompt is sent sends none", async () => {
  const session = await open("process.exit(1);");
  const done = session.prompt(hello);
  await session.cancel();
  expect([await done, session.closed]).toEqual([{}, false]);
});

test("closing the provider ends its sessions and removes the gate's files", async () => {
  const session = await open(
    `reply(); send(say(process.argv.find((each) => each.endsWith("gate.mjs")))); send({ type: "agent_end" });`,
  );
  await session.prompt(hello);
  const [script = ""] = answers();
  expect(existsSync(script)).toBe(true);
  await provider.close?.();
  expect([session.closed, existsSync(script)]).toEqual([true, false]);
  await expect(session.prompt(hello)).rejects.toMatchObject({ code: "closed" });
});

test("a mistyped mode is refused, since it would let the agent edit", async () => {
  const session = await open("process.exit(1);");
  await expect(session.prompt({ ...hello, settings: { mode: "plna" } })).rejects.toMatchObject({ code: "unsupported" });
});
