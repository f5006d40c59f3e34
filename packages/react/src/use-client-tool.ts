import type { Tool } from "@turnwise/transcript/plugin";
import { useEffect, useRef } from "react";
import { type ClientToolHandler, runClientTool } from "./client/index.ts";
import { useClient } from "./provider.tsx";

/** Runs a client tool's calls in a conversation while it is mounted. Each call runs in one tab only. */
export function useClientTool<T extends Tool>(
  conversationId: string,
  name: string,
  handler: ClientToolHandler<T>,
): void {
  const client = useClient();
  const latest = useRef(handler);
  useEffect(() => {
    latest.current = handler;
  });
  useEffect(
    () => runClientTool<T>(client, conversationId, name, (input, call) => latest.current(input, call)),
    [client, conversationId, name],
  );
}
