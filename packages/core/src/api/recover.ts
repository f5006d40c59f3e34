import { setTimeout as sleep } from "node:timers/promises";
import { type EventType, isDeferred } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import { invalidInput } from "../errors.ts";
import { longId } from "../ids.ts";
import { continueCommand } from "../log/lookup.ts";
import { allPages } from "../pages.ts";
import { DEFAULT_LEASE_MS } from "../schedule/engine.ts";
import { ignoring } from "../stores/errors.ts";
import type { Runtime } from "./runtime.ts";

const POLL_MS = 50;

/** `app.recover()`. Resolves to the ids of the conversations with unfinished work. */
export async function recover(runtime: Runtime, options: { continue?: boolean | undefined }): Promise<string[]> {
  const { store, engine } = runtime;
  checkOptionNames("recover()", options, { continue: true }, "invalid-input");
  if (typeof (options.continue ?? false) !== "boolean")
    throw invalidInput(`\`continue\` is ${JSON.stringify(options.continue)}.`, "Pass true or false.");
  runtime.assertOpen();
  const ids: string[] = [];
  const heldElsewhere: string[] = [];
  const pending = await allPages((cursor) => store.list({ pending: true, hidden: true, limit: 500, cursor }));
  for (const { id, requests } of pending) {
    const commands = await store.commands(id);
    if (commands.every(({ type }) => type === "context")) continue;
    ids.push(id);
    if (options.continue) {
      // Store the decision to continue, because another process may be the one that gets the lease.
      const types: EventType[] = ["turn.started", "turn.resumed"];
      const [started] = (await store.scan({ types, conversationId: id, limit: 1 })).items;
      const send = commands.find((command) => command.id === started?.turnId);
      if (send) await store.post(id, continueCommand(send.id)).catch(ignoring("not-found"));
    }
    if (runtime.options.scheduler) await engine.wake(id);
    else if (!(await takeOver(runtime, id)) && !requests.every(isDeferred)) heldElsewhere.push(id);
  }
  if (!options.continue) await Promise.all(heldElsewhere.map((id) => untilLiveHolder(runtime, id)));
  // Set the timers for expiring deferred approvals again, since they died with their process. A scheduler keeps its own.
  const waiting = runtime.options.scheduler
    ? []
    : await allPages((cursor) => store.list({ status: "waiting", hidden: true, limit: 500, cursor }));
  for (const { id, requests } of waiting)
    if (requests.some((request) => isDeferred(request) && request.expiresAt) && !ids.includes(id))
      await engine.wake(id);
  return ids;
}

/** Resolves to false if another process has the lease. This one then keeps trying. */
function takeOver({ engine }: Runtime, conversationId: string): Promise<boolean> {
  return new Promise((resolve) => {
    void engine.wake(conversationId, { takeOver: true, onTaken: () => resolve(true), onHeld: () => resolve(false) });
  });
}

/**
 * Waits until a live process holds the conversation. A lease does not show whether its holder is alive, so this posts
 * an empty command and waits for it to be consumed. A live holder does that at once. If the holder is dead, the next
 * one does, in the same commit that closes the dead turn's requests.
 */
async function untilLiveHolder({ store, closing }: Runtime, conversationId: string): Promise<void> {
  const id = longId();
  await store.post(conversationId, { type: "record", id, events: [] }).catch(ignoring("not-found"));
  for (const deadline = Date.now() + 2 * DEFAULT_LEASE_MS; !closing.aborted && Date.now() < deadline; ) {
    if (!(await store.commands(conversationId)).some((command) => command.id === id)) return;
    await sleep(POLL_MS);
  }
}
