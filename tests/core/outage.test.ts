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

test("a message that could not be stored, and is sent again with its key, can still be cancelled", async () => {
  const { chat, store } = setUp(() => never());
  const first = chat.send("Go");
  await first.queued;
  vi.spyOn(store, "post").mockRejectedValueOnce(outage);
  expect(await chat.send("More", { key: "more" }).result).toMatchObject({ error: { code: "store-unavailable" } });
  const again = chat.send("More", { key: "more" });
  await again.queued;
  await until(async () => (await chat.events()).some(({ turnId }) => turnId === again.id));
  await again.cancel();
  expect(await again.result).toMatchObject({ status: "cancelled" });
  await first.cancel();
});
