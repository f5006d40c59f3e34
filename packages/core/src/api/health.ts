import { answerInTime, type ErrorInfo, errorInfo, messageOf, unlessStalled } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Provider, ProviderStatus } from "@turnwise/transcript/provider";
import { longId } from "../ids.ts";
import { loadArchive } from "./load-archive.ts";
import { modelsOf } from "./models.ts";
import type { Runtime } from "./runtime.ts";
import { Tools } from "./tools.ts";
import { sendOnce } from "./turn-handle.ts";

/** What `app.health()` found. A part that is down is reported here, not thrown. */
export interface Health {
  /** The store answers, some provider is available, and any canary passed. */
  ok: boolean;
  store: { ok: boolean; error?: ErrorInfo };
  /** An agent that is `pending` has stalled, and is still being asked. */
  providers: (ProviderStatus & { id: string; kind: Provider["kind"]; models: string[]; pending?: true })[];
  tools: string[];
  canary?: { ok: boolean; durationMs: number; error?: ErrorInfo };
}

const CANARY_TIMEOUT_MS = 60_000;

export async function checkHealth(runtime: Runtime, options: { canary?: string } = {}): Promise<Health> {
  runtime.assertOpen();
  checkOptionNames("health()", options, { canary: true }, "invalid-input");
  const [store, providers, tools, canary] = await Promise.all([
    runtime.store.list({ limit: 1 }).then(
      () => ({ ok: true }),
      (error) => ({ ok: false, error: errorInfo(error) }),
    ),
    Promise.all(runtime.targets.providers.map(listProvider)),
    new Tools(runtime).available(),
    options.canary === undefined ? undefined : runCanary(runtime, options.canary),
  ]);
  const ok = store.ok && providers.some(({ available }) => available) && canary?.ok !== false;
  return { ok, store, providers, tools: tools.map(({ name }) => name), ...(canary && { canary }) };
}

function listProvider(provider: Provider): Promise<Health["providers"][number]> {
  const { id, kind } = provider;
  return unlessStalled(
    provider,
    () => checkProvider(provider),
    (status) => ({ id, kind, ...status, models: [] }),
  );
}

async function checkProvider(provider: Provider): Promise<Health["providers"][number]> {
  const { id, kind } = provider;
  try {
    const status = await answerInTime(provider, "status");
    return {
      id,
      kind,
      ...status,
      models: status.available ? (await modelsOf(provider)).map(({ reference }) => reference) : [],
    };
  } catch (error) {
    return { id, kind, available: false, detail: messageOf(error), models: [] };
  }
}

async function runCanary(runtime: Runtime, model: string): Promise<Health["canary"]> {
  const started = Date.now();
  const options = { model, tools: [], maxSteps: 1, signal: AbortSignal.timeout(CANARY_TIMEOUT_MS) };
  const conversation = { id: longId(), hidden: true };
  const { status, error } = await sendOnce(runtime, { conversation, input: "Reply with the word OK.", options }).result;
  const durationMs = Date.now() - started;
  const { deleteConversation } = await loadArchive();
  await deleteConversation(runtime, conversation.id).catch((failure) => runtime.engine.announcer.report(failure));
  return { ok: status === "completed", durationMs, ...(error && { error }) };
}
