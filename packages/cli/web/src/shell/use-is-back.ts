import { useClient } from "@turnwise/react";
import type { ErrorInfo } from "@turnwise/transcript";
import { useEffect, useState } from "react";
import { isOutage } from "../plain-words.ts";

const PROBE_MS = 3000;

/** Whether this error says that the server is not answering, and that is no longer so. */
export function useIsBack(error: ErrorInfo | undefined): boolean {
  const client = useClient();
  const [outdated, setOutdated] = useState<ErrorInfo>();
  useEffect(() => {
    if (!error || !isOutage(error)) return;
    const probe = (): Promise<void> =>
      client.roots().then(
        () => setOutdated(error),
        () => setOutdated(undefined),
      );
    const timer = setInterval(probe, PROBE_MS);
    return () => clearInterval(timer);
  }, [client, error]);
  return error !== undefined && error === outdated;
}
