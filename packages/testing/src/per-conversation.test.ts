import { Orchestrator } from "@turnwise/core";
import { expect, onTestFinished, test } from "vitest";
import { fakeAgent, fakeModel, perConversation } from "./index.ts";

test.each([fakeModel, fakeAgent])("conversations that run at once each follow their own script (%#)", async (fake) => {
  const provider = fake(
    perConversation({
      "ticket 1": [{ text: "Fixed 1.", delayMs: 5 }, "Tested 1."],
      "ticket 10": ["Fixed 10.", "Tested 10."],
      Review: ({ prompt }) => `Read: ${prompt}`,
    }),
  );
  const app = new Orchestrator({ providers: [provider] });
  onTestFinished(() => app.close());
  async function answers(...messages) {
    const chat = app.conversation();
    const texts = [];
    for (const message of messages) texts.push(await chat.send(message).text());
    return texts;
  }
  expect(
    await Promise.all([answers("Fix ticket 1", "Test it", "Review it"), answers("Fix ticket 10", "Test it")]),
  ).toEqual([
    ["Fixed 1.", "Tested 1.", "Read: Review it"],
    ["Fixed 10.", "Tested 10."],
  ]);
  await expect(answers("Hello")).rejects.toThrow(/No script is for the conversation with the message "Hello"/);
});
