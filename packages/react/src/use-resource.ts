import { type ErrorInfo, errorInfo, type OpenRequest } from "@turnwise/transcript";
import type { ConversationSummary, ProviderSummary } from "@turnwise/transcript/gateway";
import type { Page } from "@turnwise/transcript/store";
import { useCallback, useEffect, useRef, useState } from "react";
import type { Client, ConversationQuery } from "./client/index.ts";
import { useClient } from "./provider.tsx";

/** Something that is loaded from the gateway. */
export interface Resource<Data> {
  /** The last that loaded, also after an error and while a new `key` loads. It keeps its identity while it is equal. */
  data?: Data;
  error?: ErrorInfo;
  /** True until the first answer for this `key`. */
  loading: boolean;
  refresh(): void;
}

/**
 * Loads JSON with the client, and again whenever `key` changes. With `refreshMs` it also reloads that often while
 * the page is visible, and at once when this client changes something.
 *
 * @example
 * const tasks = useResource("tasks", (client) => client.tasks(), { refreshMs: 2000 });
 */
export function useResource<Data>(
  key: string,
  load: (client: Client) => Promise<Data>,
  { refreshMs }: { refreshMs?: number } = {},
): Resource<Data> {
  const client = useClient();
  const [result, setResult] = useState<{ key?: string; data?: Data; error?: ErrorInfo }>({});
  const latest = useRef({ load, reload: (): void => undefined });
  useEffect(() => {
    latest.current.load = load;
  });

  useEffect(() => {
    let [mounted, busy, stale] = [true, false, false];
    async function reload(): Promise<void> {
      stale = true;
      if (busy) return;
      busy = true;
      while (stale && mounted) {
        stale = false;
        const outcome = await latest.current.load(client).then(
          (data) => ({ data, error: undefined }),
          (error: unknown) => ({ error: errorInfo(error) }),
        );
        if (mounted) setResult((before) => unlessEqual(before, { ...before, key, ...outcome }));
      }
      busy = false;
    }
    const poll = (): unknown => globalThis.document?.visibilityState !== "hidden" && reload();
    latest.current.reload = reload;
    void reload();
    const timer = refreshMs === undefined ? undefined : setInterval(poll, refreshMs);
    const unsubscribe = refreshMs === undefined ? undefined : client.onChange(reload);
    return () => {
      mounted = false;
      clearInterval(timer);
      unsubscribe?.();
    };
  }, [client, key, refreshMs]);

  const refresh = useCallback(() => latest.current.reload(), []);
  return { data: result.data, error: result.error, loading: result.key !== key, refresh };
}

function unlessEqual<Value>(before: Value, after: Value): Value {
  return JSON.stringify(before) === JSON.stringify(after) ? before : after;
}

/** The caller's conversations, latest activity first, kept fresh. */
export function useConversations(query: ConversationQuery = {}): Resource<Page<ConversationSummary>> {
  return useResource(JSON.stringify(query), (client) => client.conversations.list(query), { refreshMs: 3000 });
}

/** Every provider with its status, models, efforts and modes. One that is slow to answer is `pending` until it has. */
export function useProviders(): Resource<ProviderSummary[]> {
  const [isPending, setPending] = useState(false);
  const providers = useResource("providers", (client) => client.providers({ wait: false }), {
    refreshMs: isPending ? 500 : 60_000,
  });
  const hasPending = providers.data?.some(({ pending }) => pending) ?? false;
  if (hasPending !== isPending) setPending(hasPending);
  return providers;
}

/** The caller's open approvals and questions across conversations, kept fresh. */
export function useRequests(): Resource<OpenRequest[]> {
  return useResource("requests", (client) => client.requests.list(), { refreshMs: 3000 });
}
