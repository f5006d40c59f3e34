import { emptyState } from "@turnwise/transcript";
import { expect, test } from "vitest";
import { start } from "./setup.ts";

test("an id that is not yet used has an empty session with the agent's modes, and nothing is stored", async () => {
  const { call, app } = await start([]);
  const response = await call("/api/acp/session?agentId=agent&conversationId=new");
  expect([response.status, await response.json()]).toEqual([
    200,
    {
      agentId: "agent",
      running: false,
      history: emptyState(),
      modes: ["plan"],
      options: { models: expect.any(Array) },
    },
  ]);
  expect(await app.conversations.get("new")).toBeUndefined();
});
