import { type ProviderSummary, type Resource, useRequests, useResource } from "@turnwise/react";
import type { OpenRequest } from "@turnwise/transcript";
import { createContext, type ReactNode, useContext, useEffect, useMemo, useState } from "react";
import { useLocation } from "wouter";
import type { WorkspaceInfo } from "../../src/workspace/api.ts";
import { providerOf } from "./format.ts";
import { isOutage } from "./plain-words.ts";
import { type Toast, ToastView } from "./shell/toast.tsx";

interface Workspace {
  info: WorkspaceInfo;
  /** Absent until the list has loaded. A provider that has not answered yet is `pending`. */
  providers?: ProviderSummary[];
  /** Open approvals and questions, in any conversation. */
  requests: OpenRequest[];
  /** How the loading of those two went, for `<Loaded>`. */
  resources: { providers: Resource<ProviderSummary[]>; requests: Resource<OpenRequest[]> };
  /** What people call a reference: an agent goes by its own name, and a model API by its model's. */
  nameOf(reference: string): string;
  /** Shows a toast in place of the last one. `useAction` does so for failures. */
  tell(toast: Toast | undefined): void;
}

const Context = createContext<Workspace | undefined>(undefined);
const HIDDEN_POLL_MS = 5000;
const OUTAGE_POLL_MS = 500;
const PENDING_POLL_MS = 300;

export function useWorkspace(): Workspace {
  return useContext(Context) as Workspace;
}

export function useInfo(): Resource<WorkspaceInfo> {
  const info = useResource("info", (client) => client.request<WorkspaceInfo>("/api/workspace"), { refreshMs: 5000 });
  const isDown = info.error !== undefined && isOutage(info.error);
  useEffect(() => {
    if (!isDown) return;
    const timer = setInterval(info.refresh, OUTAGE_POLL_MS);
    return () => clearInterval(timer);
  }, [isDown, info.refresh]);
  return info;
}

/** Every row of a transcript reads this context, so it must not change when a resource has not. */
function useStable<Data>({ data, error, loading, refresh }: Resource<Data>): Resource<Data> {
  return useMemo(() => ({ data, error, loading, refresh }), [data, error, loading, refresh]);
}

export function WorkspaceProvider({ info, children }: { info: WorkspaceInfo; children: ReactNode }): ReactNode {
  // Polled only until all have answered: asking again starts each agent's program.
  const providers = useStable(useResource("providers", (client) => client.providers({ wait: false })));
  const isPending = providers.data?.some(({ pending }) => pending) && !providers.error;
  useEffect(() => {
    if (!isPending) return;
    const timer = setInterval(providers.refresh, PENDING_POLL_MS);
    return () => clearInterval(timer);
  }, [isPending, providers.refresh]);
  const requests = useStable(useRequests());
  // A hidden tab stops polling, which is just when the count in its title is of use.
  useEffect(() => {
    const timer = setInterval(() => document.hidden && requests.refresh(), HIDDEN_POLL_MS);
    return () => clearInterval(timer);
  }, [requests.refresh]);
  const [toast, tell] = useState<Toast>();
  // On another page, Retry would act on something that is no longer on screen.
  const [path] = useLocation();
  // biome-ignore lint/correctness/useExhaustiveDependencies: it runs again for each page
  useEffect(() => tell((shown) => (shown?.retry ? undefined : shown)), [path]);

  const workspace = useMemo(
    (): Workspace => ({
      info,
      providers: providers.data,
      requests: requests.data ?? [],
      resources: { providers, requests },
      tell,
      nameOf(reference) {
        const id = providerOf(reference);
        if (id === info.tour.id) return "Offline tour";
        const { kind, name = id } = providers.data?.find((each) => each.id === id) ?? {};
        return (kind === "model" && reference.slice(id.length + 1)) || name;
      },
    }),
    [info, providers, requests],
  );

  return (
    <Context value={workspace}>
      {children}
      <ToastView toast={toast} tell={tell} />
    </Context>
  );
}
