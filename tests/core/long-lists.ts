// What goes to and from a store for one answer or message, beside many open requests or timed messages.
import type { Store } from "@turnwise/transcript/store";
import { expect, vi } from "vitest";
import { setUp, tool, until } from "./support.ts";

/** The size, as JSON, of all that `work` gives to the store and gets from it. */
async function trafficOf(store: Store, work: () => Promise<unknown>) {
  const spies = (["get", "list", "acquire", "commands", "read", "append"] as const).map((name) =>
    vi.spyOn(store, name),
  );
  await work();
  const { length } = JSON.stringify(spies.map(({ mock }) => [mock.calls, mock.settledResults]));
  for (const spy of spies) spy.mockRestore();
  return length;
}

export async function expectAnswersCostTheSame(openStore: () => Store) {
  const traffic = async (count: number) => {
    const calls = Array.from({ length: count }, () => ({ name: "pay" }));
    const tools = [tool("pay", () => "Paid", { needsApproval: true })];
    const { app, store } = setUp([{ calls }], { store: openStore(), tools, approve: "inbox" });
    const chat = app.conversation();
    chat.send("Pay");
    const list = () => app.requests.list({ conversationId: chat.id });
    await until(async () => (await list()).length === count);
    await app.advance(chat.id);
    const [first, ...others] = await list();
    const bytes = await trafficOf(store, async () => {
      expect(await app.requests.answer(first.id, { decision: "allow" })).toBe(true);
      await app.advance(chat.id);
    });
    expect((await chat.info())?.requests).toEqual(others);
    return bytes;
  };
  expect(await traffic(200)).toBeLessThan(1.5 * (await traffic(5)));
}

export async function expectMessagesCostTheSame(openStore: () => Store) {
  const traffic = async (count: number) => {
    const { app, store } = setUp(() => "Hi", { store: openStore() });
    const chat = app.conversation();
    const later = () => chat.send("Later", { at: new Date(Date.now() + 3_600_000) });
    await Promise.all(Array.from({ length: count }, () => later().queued));
    await app.advance(chat.id);
    const bytes = await trafficOf(store, async () => {
      expect(await chat.send("Now").text()).toBe("Hi");
      await app.advance(chat.id);
      await later().queued;
      await app.advance(chat.id);
    });
    expect((await chat.info())?.waitingTurns).toHaveLength(count + 1);
    return bytes;
  };
  expect(await traffic(200)).toBeLessThan(1.5 * (await traffic(5)));
}
