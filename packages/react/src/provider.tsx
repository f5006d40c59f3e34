import { TurnwiseError } from "@turnwise/transcript";
import { createContext, type ReactNode, useContext } from "react";
import type { Client } from "./client/index.ts";

const ClientContext = /* @__PURE__ */ createContext<Client | undefined>(undefined);

/** Gives the hooks and components below it their client. Create the client once, outside any component. */
export function TurnwiseProvider({ client, children }: { client: Client; children?: ReactNode }): ReactNode {
  return <ClientContext.Provider value={client}>{children}</ClientContext.Provider>;
}

/** The nearest provider's client. Throws if there is none. */
export function useClient(): Client {
  const client = useContext(ClientContext);
  if (client) return client;
  throw new TurnwiseError({
    code: "invalid-config",
    problem: "A Turnwise hook was used without a client.",
    remedy: "Put <TurnwiseProvider client={createClient(…)}> above it.",
  });
}
