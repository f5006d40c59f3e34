import { auth, extractWWWAuthenticateParams } from "@modelcontextprotocol/sdk/client/auth.js";
import { StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { createFetchWithInit, type FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import { fetchWithProxy } from "../proxy.ts";
import type { BrowserSignIn } from "./oauth.ts";
import type { MCPRemote } from "./targets.ts";

/** A token that is taken over from another process may itself have expired. */
const MAX_RENEWALS = 2;
const REFRESH_TIMEOUT_MS = 60_000;

/**
 * The `fetch` of a remote server's transport and sign-in. It renews a refused token and sends the request again.
 * A refusal that it passes on makes the SDK start a sign-in.
 */
export function remoteFetch(
  { url, headers: ownHeaders }: MCPRemote & { url: URL },
  signIn: BrowserSignIn | undefined,
  signal: AbortSignal,
): FetchLike {
  if (!signIn || new Headers(ownHeaders).has("authorization")) return fetchWithProxy;
  // Closing does not abort a refresh, since its answer holds the only good refresh token.
  const fetchFn = createFetchWithInit(
    (address, init) => fetchWithProxy(address, { ...init, signal: AbortSignal.timeout(REFRESH_TIMEOUT_MS) }),
    { headers: ownHeaders },
  );
  return async (address, init) => {
    const headers = new Headers(init?.headers);
    for (let renewals = 0; ; renewals++) {
      const response = await fetchWithProxy(address, { ...init, headers });
      const refused = /^Bearer (.+)/.exec(headers.get("authorization") ?? "")?.[1];
      if (response.status !== 401 || !refused) return response;
      await response.body?.cancel();
      if (renewals === MAX_RENEWALS) throw new StreamableHTTPError(401, "It refuses a token that was just renewed");
      const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
      const options = { serverUrl: url, resourceMetadataUrl, scope, fetchFn };
      const token = await signIn.renew(refused, (provider) => auth(provider, options), signal);
      if (!token) return new Response(null, response);
      headers.set("authorization", `Bearer ${token}`);
    }
  };
}
