import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Offers, takeOffers } from "./offers.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

async function clusterOf(count: number) {
  const listeners = new Set<(message: unknown) => void>();
  const channel = {
    open: async () => {},
    send: (_topic, message) => void setTimeout(() => [...listeners].map((hear) => hear(message)), 1),
    listen: (_topic, hear) => listeners.add(hear) && (() => listeners.delete(hear)),
  };
  const workers = Array.from({ length: count }, () => ({ state: "ready", took: [], stop: new AbortController() }));
  for (const worker of workers) {
    const send = (topic, message) => worker.state !== "dead" && channel.send(topic, message);
    await takeOffers({ channel: { ...channel, send } }, "queue", {
      hasRoom: () => worker.state !== "full",
      take(id, onTaken) {
        if (worker.state === "slow") setTimeout(onTaken, 3000);
        if (worker.state === "ready" && worker.took.push(id)) onTaken();
      },
      until: worker.stop.signal,
    });
  }
  const offers = new Offers({ channel }, "queue");
  await vi.runAllTimersAsync();
  async function offer(id: string, failsAfterMs = 0) {
    const start = Date.now();
    const made = offers
      .make(id, () => new Promise((_resolve, reject) => setTimeout(reject, failsAfterMs)))
      .then(
        () => true,
        () => false,
      )
      .then((taken) => ({ taken, waited: Date.now() - start > 100 }));
    await vi.runAllTimersAsync();
    return made;
  }
  return { workers, offer };
}

test("conversations spread over the workers, and each keeps to one", async () => {
  const { workers, offer } = await clusterOf(3);
  for (let count = 0; count < 200; count++) await offer(`chat-${count % 100}`);
  const sizes = workers.map(({ took }) => new Set(took).size);
  expect([sizes.reduce((sum, size) => sum + size), sizes.includes(0)]).toEqual([100, false]);
});

test.each([
  ["is full", (worker) => (worker.state = "full"), false],
  ["has stopped", (worker) => worker.stop.abort(), false],
  ["is silent", (worker) => (worker.state = "silent"), true],
])("when a worker %s, the next gets the offer, and then nobody", async (_what, spoil, waited) => {
  const { workers, offer } = await clusterOf(2);
  await offer("chat");
  const [first, second] = workers.toSorted((a, b) => b.took.length - a.took.length);
  spoil(first);
  expect(await offer("chat")).toEqual({ taken: true, waited });
  expect(await offer("chat")).toEqual({ taken: true, waited: false });
  spoil(second);
  expect(await offer("chat")).toEqual({ taken: false, waited });
  expect([first.took.length, second.took.length]).toEqual([1, 2]);
});

test("a worker that has room again is found", async () => {
  const { workers, offer } = await clusterOf(1);
  workers[0].state = "full";
  expect((await offer("chat")).taken).toBe(false);
  workers[0].state = "ready";
  await offer("chat");
  expect((await offer("chat")).taken).toBe(true);
});

test("workers that died while the sender was idle cost it one try", async () => {
  const { workers, offer } = await clusterOf(20);
  await offer("chat");
  for (const worker of workers.slice(1)) worker.state = "dead";
  await vi.advanceTimersByTimeAsync(60_000);
  expect((await offer("chat")).taken).toBe(true);
});

test("a late answer counts while Temporal is still being tried", async () => {
  const { workers, offer } = await clusterOf(1);
  workers[0].state = "slow";
  expect(await offer("chat", 10_000)).toEqual({ taken: true, waited: true });
});
