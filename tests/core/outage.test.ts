import { isTurnEnd, TurnwiseError } from "@turnwise/transcript";
import { expect, test, vi } from "vitest";
import { never, setUp, until } from "./support.ts";

const outage = new TurnwiseError({ code: "store-unavailable", problem: "It is down.", remedy: "Wait." });

/** Makes one call fail while the model thinks, so that the store is back in time to take the turn's next write. */
const faults = {
  "renewing the lease": (store) => vi.spyOn(store, "renew").mockRejectedValueOnce(outage),
  "reading the inbox": (store) => {
    vi.spyOn(store, "commands").mockRejectedValueOnce(outage);
    return store.post("c", { type: "record", id: "r", events: [] });
  },
};

test.each(Object.entries(faults))("a worker's turn goes on after an outage that it met in %s", async (_, fault) => {
  let calls = 0;
  const { app, chat, store } = setUp(() => (calls++ === 0 ? never() : "Done"), {
    scheduler: { wake: async () => {} },
  });
  const turn = chat.send("Go");
  await turn.queued;
  const advancing = expect(app.advance("c", { leaseMs: 60 })).rejects.toBe(outage);
  await until(() => calls === 1);
  await fault(store);
  await advancing;
  expect((await chat.events()).filter(isTurnEnd)).toEqual([]);

  await app.advance("c");
  expect(await turn.text()).toBe("Done");
});

test("without a scheduler, the same outage fails the turn once, and says why", async () => {
  let calls = 0;
  const { chat, store } = setUp(() => (calls++ === 0 ? never() : "Done"));
  const turn = chat.send("Go");
  await until(() => calls === 1);
  await faults["reading the inbox"](store);
  expect(await turn.result).toMatchObject({ status: "failed", error: { code: "store-unavailable" } });
  expect((await chat.events()).filter(isTurnEnd)).toHaveLength(1);
  expect(calls).toBe(1);
});
