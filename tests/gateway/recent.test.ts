import { Orchestrator } from "@turnwise/core";
import { fakeModel } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { RecentChats } from "../../packages/server/src/doors/openai/recent.ts";
import { withNotes } from "../../packages/server/src/notes.ts";

test("a share that was dropped in the middle of a request still finds the earlier try", async () => {
  const app = new Orchestrator({ providers: [fakeModel([])] });
  onTestFinished(() => app.close());
  const metadata = withNotes({}, { lastRequest: { hash: "h", turnId: "t" } });
  await app.conversations.import({ messages: [] }, { id: "first", owner: "ada", metadata });
  const found = await new RecentChats(app, "ada", () => {}).find("unanswered h").next();
  expect(found.value?.id).toBe("first");
});
