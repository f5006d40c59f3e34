import { Button, IconButton } from "@radix-ui/themes";
import type { ErrorInfo } from "@turnwise/transcript";
import { X } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { BACK_AGAIN } from "../plain-words.ts";
import { useIsBack } from "./use-is-back.ts";

const DONE_MS = 2500;
/** Long enough to read it and reach Retry. */
const BACK_MS = 8000;

export interface Toast {
  text: string;
  /** Any but `done` stays until it is dismissed. */
  tone: "done" | "warning" | "failure";
  /** If this is that the server did not answer, the toast goes soon after the server is back. */
  error?: ErrorInfo;
  retry?(): void;
}

export function ToastView({ toast, tell }: { toast?: Toast; tell(toast: undefined): void }): ReactNode {
  const isBack = useIsBack(toast?.error);
  useEffect(() => {
    if (toast?.tone !== "done" && !isBack) return;
    const timer = setTimeout(tell, isBack ? BACK_MS : DONE_MS, undefined);
    return () => clearTimeout(timer);
  }, [toast, isBack, tell]);
  return (
    <div role="status">
      {toast && (
        <div className="toast" data-tone={isBack ? "warning" : toast.tone}>
          {isBack ? `${BACK_AGAIN} What you last did may not have gone through.` : toast.text}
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
  );
}
