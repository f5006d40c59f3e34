import { IconButton } from "@radix-ui/themes";
import { type ProviderSummary, type Resource, useClient, useRequests, useResource } from "@turnwise/react";
import { messageOf, type OpenRequest } from "@turnwise/transcript";
import { X } from "lucide-react";
import { createContext, type ReactNode, useCallback, useContext, useEffect, useMemo, useState } from "react";
import type { WorkspaceInfo } from "../../src/workspace/api.ts";
import { providerOf } from "./format.ts";

interface Workspace {
  info: WorkspaceInfo;
  /** Absent until every provider has answered. */
  providers?: ProviderSummary[];
  /** Open approvals and questions, in any conversation. */
  requests: OpenRequest[];
  checkProviders(): Promise<void>;
  /** What people call a reference: an agent goes by its own name, and a model API by its model's. */
  nameOf(reference: string): string;
  /** Shows the failure of `work`, if it fails, and says whether it succeeded. */
  attempt(work: Promise<unknown>, done?: string): Promise<boolean>;
  /** Shows `text` until it is dismissed. */
  warn(text: string): void;
}

const Context = createContext<Workspace | undefined>(undefined);
const TOAST_MS = 2500;
const HIDDEN_POLL_MS = 5000;

export function useWorkspace(): Workspace {
  return useContext(Context) as Workspace;
}

export function useInfo(): Resource<WorkspaceInfo> {
  return useResource("info", (client) => client.request<WorkspaceInfo>("/api/workspace"), { refreshMs: 5000 });
}

export function WorkspaceProvider({ info, children }: { info: WorkspaceInfo; children: ReactNode }): ReactNode {
  const client = useClient();
  // Not polled: asking starts each agent's program.
  const { data: providers, refresh } = useResource("providers", () => client.providers());
  const { data: requests, refresh: refreshRequests } = useRequests();
  // A hidden tab stops polling, which is just when the count in its title is of use.
  useEffect(() => {
    const timer = setInterval(() => document.hidden && refreshRequests(), HIDDEN_POLL_MS);
    return () => clearInterval(timer);
  }, [refreshRequests]);
  const [toast, setToast] = useState<{ text: string; failed: boolean }>();
  useEffect(() => {
    if (!toast || toast.failed) return;
    const timer = setTimeout(setToast, TOAST_MS, undefined);
    return () => clearTimeout(timer);
  }, [toast]);

  const attempt = useCallback(async (work: Promise<unknown>, done?: string) => {
    try {
      await work;
      setToast(done ? { text: done, failed: false } : undefined);
      return true;
    } catch (error) {
      setToast({ text: messageOf(error), failed: true });
      return false;
    }
  }, []);

  const workspace = useMemo(
    (): Workspace => ({
      info,
      providers,
      requests: requests ?? [],
      attempt,
      warn: (text) => setToast({ text, failed: true }),
      checkProviders: () => attempt(client.providers({ refresh: true })).then(refresh),
      nameOf(reference) {
        const id = providerOf(reference);
        if (id === info.tour.id) return "Offline tour";
        const { kind, name = id } = providers?.find((each) => each.id === id) ?? {};
        return (kind === "model" && reference.slice(id.length + 1)) || name;
      },
    }),
    [client, info, providers, requests, attempt, refresh],
  );

  return (
    <Context value={workspace}>
      {children}
      <div role="status">
        {toast && (
          <div className="toast" data-failed={toast.failed}>
            {toast.text}
            <IconButton size="1" variant="ghost" color="gray" aria-label="Dismiss" onClick={() => setToast(undefined)}>
              <X />
            </IconButton>
          </div>
        )}
      </div>
    </Context>
  );
}
