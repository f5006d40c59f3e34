import {
  isTurnwiseError,
  messageOf,
  type OpenRequest,
  type OutputOf,
  type ResultAnswer,
  type ResultRequest,
} from "@turnwise/transcript";
import type { Tool } from "@turnwise/transcript/plugin";
import type { Client } from "./client.ts";
import { randomId } from "./port.ts";

/** What it throws is the call's error. `signal` aborts when nothing waits for it any more, as after a timeout. */
export type ClientToolHandler<T extends Tool = Tool> = (
  input: Parameters<T["execute"]>[0],
  call: { signal: AbortSignal; request: ResultRequest },
) => OutputOf<T> | Promise<OutputOf<T>>;

const RETRY_MS = 1000;
const TAB_KEY = "turnwise.tab";

/** The open requests that a client has tried to claim. */
const taken = new WeakMap<Client, Set<string>>();
const claimants = new WeakMap<Client, string>();

/**
 * Runs a client tool's calls in one conversation. Of all the pages that do so, one runs each call.
 * The function that it returns stops it from taking new calls.
 */
export function runClientTool<T extends Tool>(
  client: Client,
  conversationId: string,
  name: string,
  handler: ClientToolHandler<T>,
): () => void {
  const live = client.follow(conversationId);
  const ids = taken.get(client) ?? new Set();
  taken.set(client, ids);
  const running = new Map<string, AbortController>();
  let isTaking = true;
  let seen: OpenRequest[] | undefined;

  function update(): void {
    const { requests } = live.getSnapshot().state;
    if (requests === seen) return;
    seen = requests;
    const open = new Set(requests.map(({ id }) => id));
    for (const [id, over] of running) {
      if (open.has(id)) continue;
      over.abort();
      running.delete(id);
      ids.delete(id);
    }
    if (isTaking) take(requests);
    else leaveIfIdle();
  }

  function take(requests: OpenRequest[]): void {
    for (const request of requests) {
      if (request.kind !== "result" || request.tool !== name || ids.has(request.id)) continue;
      const over = new AbortController();
      ids.add(request.id);
      running.set(request.id, over);
      // If the gateway refuses this page, the call is left to another, or to its timeout.
      run(client, request, handler, over.signal).catch(() => {});
    }
  }

  function leaveIfIdle(): void {
    if (running.size === 0) unsubscribe();
  }

  const unsubscribe = live.subscribe(update);
  update();
  return () => {
    isTaking = false;
    leaveIfIdle();
  };
}

async function run<T extends Tool>(
  client: Client,
  request: ResultRequest,
  handler: ClientToolHandler<T>,
  signal: AbortSignal,
): Promise<void> {
  async function persist(send: () => Promise<boolean>): Promise<boolean> {
    while (!signal.aborted) {
      try {
        return await send();
      } catch (error) {
        if (!isTurnwiseError(error, "unreachable") && !isTurnwiseError(error, "store-unavailable")) throw error;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    return false;
  }
  const answer = (result: ResultAnswer): Promise<boolean> => persist(() => client.requests.answer(request.id, result));

  if (!(await persist(() => client.requests.claim(request.id, claimantOf(client))))) return;
  try {
    const output = await handler(request.input, { signal, request });
    // Written as JSON here, so that a value that has no such form is the call's error.
    await answer({ output: JSON.parse(JSON.stringify(output) ?? "null") });
  } catch (error) {
    await answer({ error: messageOf(error).slice(0, 10_000) });
  }
}

/** It lasts across a reload. It is stored only while the page is away, since a duplicated tab gets a copy of the storage. */
function claimantOf(client: Client): string {
  const known = claimants.get(client);
  if (known) return known;
  const claimant = withStorage((storage) => storage.getItem(TAB_KEY)) ?? randomId();
  const forget = (): void => withStorage((storage) => storage.removeItem(TAB_KEY));
  forget();
  globalThis.addEventListener?.("pageshow", forget);
  globalThis.addEventListener?.("pagehide", () => withStorage((storage) => storage.setItem(TAB_KEY, claimant)));
  claimants.set(client, claimant);
  return claimant;
}

/** A sandboxed frame has no storage. */
function withStorage<Value>(use: (storage: Storage) => Value): Value | undefined {
  try {
    return use(window.sessionStorage);
  } catch {
    return undefined;
  }
}
