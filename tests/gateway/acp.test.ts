import { client, ndJsonStream } from "@agentclientprotocol/sdk";
import { serveAcp } from "@turnwise/server/acp";
import { expect, onTestFinished, test } from "vitest";
import {
  commandTool,
  eventually,
  orchestrator,
  refundCall,
  runsItsPrompt,
  temporaryFolder,
  withFallback,
} from "./setup.ts";

async function editor(app, choose = () => "allow", model = "fake") {
  const [up, down] = [new TransformStream(), new TransformStream()];
  const updates = [];
  void serveAcp(app, { input: up.readable, output: down.writable, model });
  const connection = client({ name: "editor" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", async ({ params }) => ({
      outcome: { outcome: "selected", optionId: await choose(params) },
    }))
    .connect(ndJsonStream(up.writable, down.readable));
  onTestFinished(() => connection.close());
  const { agent } = connection;
  await agent.request("initialize", { protocolVersion: 1 });
  const prompt = (sessionId, text) => agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
  const shown = () => updates.map(({ sessionUpdate, content, status }) => `${sessionUpdate} ${status ?? content.text}`);
  return { agent, prompt, shown };
}

const newSession = (agent, cwd = temporaryFolder()) => agent.request("session/new", { cwd, mcpServers: [] });

test.each([
  ["allow", [5], "completed"],
  ["deny", [], "failed"],
])("an editor answers %s, and a later one loads the session", async (choice, expected, status) => {
  const { app, refunds } = orchestrator([{ reasoning: "Hm", calls: [refundCall()] }, "Done"]);
  const cwd = temporaryFolder();
  const first = await editor(app, () => choice);
  const { sessionId } = await newSession(first.agent, cwd);
  expect(await first.prompt(sessionId, "Refund")).toEqual({ stopReason: "end_turn" });
  const lines = [
    "agent_thought_chunk Hm",
    "tool_call pending",
    `tool_call_update ${status}`,
    "agent_message_chunk Done",
  ];
  await eventually(() => expect([first.shown(), refunds]).toEqual([lines, expected]));

  const second = await editor(app);
  expect((await second.agent.request("session/list", { cwd })).sessions).toMatchObject([{ sessionId, cwd }]);
  await second.agent.request("session/load", { sessionId, cwd, mcpServers: [] });
  await eventually(() => expect(second.shown()).toEqual(["user_message_chunk Refund", ...lines]));
});

test("the model option hands the conversation to an agent", async () => {
  const { app, agent: fake } = orchestrator(() => "Hello");
  const { agent, prompt } = await editor(app);
  const { sessionId, configOptions } = await newSession(agent);
  expect(configOptions).toMatchObject([
    {
      id: "model",
      currentValue: "fake",
      options: expect.arrayContaining([expect.objectContaining({ value: "agent" })]),
    },
    { id: "access", currentValue: "policy" },
  ]);
  await prompt(sessionId, "1");
  await agent.request("session/set_config_option", { sessionId, configId: "model", value: "agent" });
  await prompt(sessionId, "2");
  expect(fake.requests[0].messages).toHaveLength(3);
});

test("a question is put as a choice", async () => {
  const input = { question: "Colour?", options: ["Red", "Blue"] };
  const { app, model } = orchestrator([{ calls: [{ name: "ask_user", input }] }, "Done"]);
  const { agent, prompt } = await editor(app, ({ options }) => options.find(({ name }) => name === "Blue").optionId);
  await prompt((await newSession(agent)).sessionId, "Paint");
  expect(model.requests[1].results[0].text).toContain("Blue");
});

test("cancel ends a prompt whose permission request is unanswered", async () => {
  const { app, refunds } = orchestrator([{ calls: [refundCall()] }]);
  const { agent, prompt } = await editor(app, ({ sessionId }) =>
    agent.notify("session/cancel", { sessionId }).then(() => new Promise(() => undefined)),
  );
  expect([await prompt((await newSession(agent)).sessionId, "Refund"), refunds]).toEqual([
    { stopReason: "cancelled" },
    [],
  ]);
});

test("failures are errors with their remedy", async () => {
  const { agent, prompt } = await editor(orchestrator([{ fault: "html" }]).app);
  await expect(prompt((await newSession(agent)).sessionId, "Hi")).rejects.toThrow("The script asked for this.");
  await expect(prompt("unknown", "Hi")).rejects.toThrow("no such session");
});

test("a failed provider's half answer is never followed by another", async () => {
  const cut = { text: ["Wro", "ng"], delayMs: 20, fault: "cut" };
  const replies = [cut, "Right", cut, "Right"];
  const { app } = orchestrator(() => replies.shift(), { plugins: [withFallback] });
  const listed = await editor(app, undefined, ["fake", "agent"]);
  await listed.prompt((await newSession(listed.agent)).sessionId, "Hi");
  const said = ({ shown }) => shown().filter((line) => line.startsWith("agent_message"));
  await eventually(() => expect(said(listed)).toEqual(["agent_message_chunk Right"]));

  const alone = await editor(app);
  await expect(alone.prompt((await newSession(alone.agent)).sessionId, "Hi")).rejects.toThrow("cannot take it back");
  expect(said(alone).join()).not.toContain("Right");
});

test("an editor can remember a suggested pattern, and make turns read-only", async () => {
  const ran = [];
  const { app } = orchestrator(runsItsPrompt, { tools: [commandTool(ran)] });
  const chosen = [];
  const { agent, prompt } = await editor(app, ({ options }) => {
    chosen.push(options.find(({ name }) => name === "Always allow npm test *"));
    return chosen.at(-1).optionId;
  });
  const { sessionId } = await newSession(agent);
  await prompt(sessionId, "npm test a");
  await prompt(sessionId, "npm test b");
  await agent.request("session/set_config_option", { sessionId, configId: "access", value: "read-only" });
  await prompt(sessionId, "npm test c");
  expect([chosen.length, ran]).toEqual([1, ["npm test a", "npm test b"]]);
});
