import { team } from "@turnwise/core/team";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { expect, test } from "vitest";
import { nextRequest, open } from "./support.ts";

test("a task says which worker waits, was denied or failed", async () => {
  const calls = ["builder", "writer"].map((role) => ({ name: "delegate", input: { role, task: "Do it" } }));
  const roles = {
    builder: { model: "fake-agent", description: "Builds" },
    writer: { model: "hand", description: "Writes" },
  };
  const providers = [
    team({ id: "crew", planner: "lead", roles }),
    fakeModel([{ calls }, "Done"], { id: "lead" }),
    fakeModel([{ fault: { status: 401 } }], { id: "hand" }),
    fakeAgent([{ calls: [{ shell: "make" }] }, "Gave up"]),
  ];
  const app = open({ providers, approve: "inbox" });
  const turn = app.conversation().send("Ship it");
  const request = await nextRequest(app);
  expect((await app.tasks.get(turn.id))?.children[0]).toMatchObject({ status: "waiting", model: "fake-agent" });
  await app.requests.answer(request.id, { decision: "deny" });
  await turn.result;
  expect((await app.tasks.get(turn.id))?.children).toMatchObject([
    { problem: "Denied: make" },
    { status: "failed", problem: expect.stringContaining("401") },
  ]);
});
