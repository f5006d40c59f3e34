import { fakeAgent } from "@turnwise/testing";
import { expect, test } from "vitest";
import { open } from "./support.ts";

const image = (name: string) => ({ type: "image", mediaType: "image/png", name, data: btoa(name) }) as const;
const refusal = { fault: { status: 400, message: "Not acceptable." } };

function setUp(script, capabilities = {}) {
  const agent = fakeAgent(script, { capabilities });
  const chat = open({ providers: [agent], approve: () => ({ decision: "allow" }) }).conversation();
  return { agent, chat, last: () => JSON.stringify(agent.requests.at(-1)?.messages) };
}

test.each([true, false])("an agent (seed: %s) goes on without the one refused image of three", async (seed) => {
  const script = ({ messages }) => (JSON.stringify(messages).includes(btoa("bad")) ? refusal : "Fine.");
  const { agent, chat, last } = setUp(script, { seed });
  await chat.send([image("one")]).text();
  expect(await chat.send([image("bad"), image("two")]).text()).toBe("Fine.");
  const before = agent.requests.length;
  expect(await chat.send("Hello").text()).toBe("Fine.");
  expect(agent.requests.length - before).toBe(1);
  expect(["one", "bad", "two"].map((name) => last().includes(btoa(name)))).toEqual([true, false, true]);
});

test("a session that is only asked whether the history passes can run nothing", async () => {
  const { agent, chat } = setUp(({ messages, prompt }) => {
    if (JSON.stringify(messages).includes(btoa("bad"))) return refusal;
    return prompt.includes("only a test") && messages.at(-1).role === "user" ? { calls: [{ shell: "ls" }] } : "Fine.";
  });
  expect(await chat.send([image("bad")]).text()).toBe("Fine.");
  expect(agent.requests.some(({ messages }) => messages.at(-1)?.role === "tool")).toBe(true);
  expect(agent.performed).toEqual([]);
});

test("an agent's error that is not about the history costs one more request, and shortens nothing", async () => {
  const { agent, chat, last } = setUp(["Fine.", refusal, refusal, "Fine."]);
  await chat.send([image("one")]).text();
  expect((await chat.send("Hello").result).error?.code).toBe("bad-request");
  expect(agent.requests).toHaveLength(3);
  await chat.send("Again").text();
  expect(last()).toContain(btoa("one"));
});
