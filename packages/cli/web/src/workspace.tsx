import { Button, IconButton } from "@radix-ui/themes";
import { type ProviderSummary, type Resource, useRequests, useResource } from "@turnwise/react";
import type { OpenRequest } from "@turnwise/transcript";
import { X } from "lucide-react";
import { createContext, type ReactNode, useContext, useEffect, useMemo, useState } from "react";
import { useLocation } from "wouter";
import type { WorkspaceInfo } from "../../src/workspace/api.ts";
import { providerOf } from "./format.ts";

interface Toast {
  text: string;
  /** Any but `done` stays until it is dismissed. */
  tone: "done" | "warning" | "failure";
  retry?(): void;
}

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
const TOAST_MS = 2500;
const HIDDEN_POLL_MS = 5000;
const PENDING_POLL_MS = 300;

export function useWorkspace(): Workspace {
  return useContext(Context) as Workspace;
}

export function useInfo(): Resource<WorkspaceInfo> {
  return useResource("info", (client) => client.request<WorkspaceInfo>("/api/workspace"), { refreshMs: 5000 });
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
  useEffect(() => {
    if (toast?.tone !== "done") return;
    const timer = setTimeout(tell, TOAST_MS, undefined);
    return () => clearTimeout(timer);
  }, [toast]);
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
      <div role="status">
        {toast && (
          <div className="toast" data-tone={toast.tone}>
            {toast.text}
            {toast.retry && (
              <Button size="1" variant="soft" color="gray" highContrast onClick={toast.retry}>
                Retry
              </Button>
            )}
            <IconButton size="1" variant="ghost" color="gray" aria-label="Dismiss" onClick={() => tell(undefined)}>
              <X />
            </IconButton>
          </div>
        )}
      </div>
    </Context>
  );
}
