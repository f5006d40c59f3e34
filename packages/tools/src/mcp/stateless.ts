/** MCP 2026-07-28 has no handshake and no sessions. Only the 2.x client speaks it, so that loads only for such a server. */
import { Client, StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import type { OAuthClientProvider } from "@modelcontextprotocol/sdk/client/auth.js";
import type { FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { ElicitRequest, ElicitResult } from "@modelcontextprotocol/sdk/types.js";
import type { MCPRemote } from "./targets.ts";

export { UnauthorizedError } from "@modelcontextprotocol/client";
export type { Transport as StatelessTransport };

export function statelessClient(
  answer: (params: ElicitRequest["params"], signal: AbortSignal) => Promise<ElicitResult>,
): Client {
  const client = new Client(
    { name: "turnwise", version: "1" },
    { capabilities: { elicitation: { form: {}, url: {} } }, versionNegotiation: { mode: { pin: "2026-07-28" } } },
  );
  client.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) =>
    answer(params as ElicitRequest["params"], mcpReq.signal),
  );
  return client;
}

/** It only sends the token. Signing in happens at the handshake that each new connection tries first. */
export function statelessTransport(
  { url, headers }: MCPRemote & { url: URL },
  provider: OAuthClientProvider | undefined,
  fetch: FetchLike,
): Transport {
  const authProvider = provider && { token: async () => (await provider.tokens())?.access_token };
  return new StreamableHTTPClientTransport(url, { authProvider, requestInit: { headers }, fetch });
}
