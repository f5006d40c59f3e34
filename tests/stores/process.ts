// A second process for the tests in this folder: `process.ts <job> <path>`.
import { setTimeout } from "node:timers/promises";
import { sqliteStore } from "@turnwise/core/sqlite";
import type { Lease } from "@turnwise/transcript/store";
import { noteAt } from "./support.ts";

const [job = "", path = ""] = process.argv.slice(2);
const store = sqliteStore(path);
await store.create({ id: "chat" });

async function addNote(lease: Lease, after: number, text: string): Promise<void> {
  await store.append(lease, { after, events: [noteAt(after + 1, text)] });
}

async function take(): Promise<Lease> {
  for (;;) {
    const lease = await store.acquire("chat", 600_000);
    if (lease) return lease;
    await setTimeout(2);
  }
}

const jobs: Record<string, () => Promise<void>> = {
  /** Appends until it is killed, and prints each seq once it is stored. */
  async stream() {
    const lease = await take();
    for (let seq = lease.conversation.lastSeq; ; seq++) {
      await addNote(lease, seq, "x".repeat(3000));
      console.log(seq + 1);
    }
  },
  /** Appends pairs of events, each pair under a lease of its own. */
  async pairs() {
    for (let pair = 0; pair < 20; pair++) {
      const lease = await take();
      await addNote(lease, lease.conversation.lastSeq, `${process.pid}-${pair}`);
      await addNote(lease, lease.conversation.lastSeq + 1, `${process.pid}-${pair}`);
      await store.release(lease);
    }
    await store.close();
  },
  /** Makes conversations with attachments until it is killed, and prints a line after each. */
  async copies() {
    const blobs = new Map(["a", "b", "c"].map((key) => [key, new Uint8Array(2 ** 20)]));
    for (let count = 0; ; count++) {
      await store.create(
        { id: `copy${count}`, owner: "copier" },
        { events: [], summary: { status: "idle", requests: [] }, blobs },
      );
      console.log(count);
    }
  },
  /** Uses everything that starts a timer or a thread, and never closes. */
  async leave() {
    store.subscribe("chat", () => {})();
    await take();
    await store.delete("chat");
  },
};

await jobs[job]?.();
