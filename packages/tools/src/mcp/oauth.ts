import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { OAuthClientProvider } from "@modelcontextprotocol/sdk/client/auth.js";
import type {
  OAuthClientInformationMixed,
  OAuthClientMetadata,
  OAuthTokens,
} from "@modelcontextprotocol/sdk/shared/auth.js";
import { settlesWithin } from "@turnwise/process";
import { TurnwiseError } from "@turnwise/transcript";
import type { OptionNames } from "@turnwise/transcript/options";
import { isDistinctive } from "@turnwise/transcript/secrets";
import { untilAborted } from "../gate/abort.ts";
import { type Credentials, type SignInStore, StoredSignIn } from "./stored-sign-in.ts";

/** A sign-in through the browser. There is one for each server, which all conversations share. */
export interface MCPOAuthOptions {
  /** Shows the sign-in page to the user, on this machine: its answer comes back to a port on loopback. */
  open(url: URL, server: string): void | Promise<void>;
  /** Keeps tokens between runs; a `Map` fits. The values are secrets. By default they last as long as the host. */
  store?: SignInStore;
  /** For a client that was registered by hand. Otherwise it registers itself. */
  clientId?: string;
  clientSecret?: string;
  /** The https address of the client's metadata document, for servers that take one in place of a registration. */
  clientMetadataUrl?: string;
  /** Must be on loopback. By default, `/callback` on a free port. */
  redirectUrl?: string;
  /** Used when the server names no scope. */
  scope?: string;
}

export const OAUTH_OPTIONS: OptionNames<MCPOAuthOptions> = {
  open: true,
  store: true,
  clientId: true,
  clientSecret: true,
  clientMetadataUrl: true,
  redirectUrl: true,
  scope: true,
};

const MAX_SECRETS = 20;
const RENEWAL_GRACE_MS = 5000;
const SIGN_IN_TIMEOUT_MS = 300_000;

/** The SDK runs discovery, registration and token exchange. This holds their state and does the browser's part. */
export class BrowserSignIn implements OAuthClientProvider {
  readonly clientMetadataUrl: string | undefined;
  readonly #options: MCPOAuthOptions;
  readonly #name: string;
  readonly #stored: StoredSignIn;
  readonly #secrets = new Set<string>();
  #renewal: Promise<void> | undefined;
  #credentials: Credentials = { version: 1, redirectUrl: "" };
  #verifier = "";
  #asked: { url: URL; verifier: string } | undefined;
  #active: { verifier: string; done: Promise<void> } | undefined;

  constructor(options: MCPOAuthOptions, name: string, url: URL) {
    this.clientMetadataUrl = options.clientMetadataUrl;
    this.#options = options;
    this.#name = name;
    this.#stored = new StoredSignIn(options.store, `mcp:${name}:${url.origin}${url.pathname}`);
  }

  /** Takes over what an earlier run or another process has stored. */
  async load(): Promise<void> {
    const stored = await this.#stored.read();
    // A visit that is under way needs the client that it began with.
    if (stored && !this.#active) this.#keep(stored);
  }

  /** Earlier tokens are included, since a server may still repeat one. */
  secrets(): string[] {
    return [...this.#secrets, this.#options.clientSecret ?? ""].filter(isDistinctive);
  }

  get redirectUrl(): string {
    return this.#options.redirectUrl ?? this.#credentials.redirectUrl;
  }

  get clientMetadata(): OAuthClientMetadata {
    return {
      client_name: "Turnwise",
      redirect_uris: [this.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      scope: this.#options.scope,
    };
  }

  state(): string {
    return randomUUID();
  }

  async clientInformation(): Promise<OAuthClientInformationMixed | undefined> {
    // The SDK asks for this before it needs the redirect, and only once a server has demanded a sign-in.
    await this.#chooseRedirect();
    const { clientId, clientSecret } = this.#options;
    const { client } = this.#credentials;
    if (clientId === undefined) return client;
    return { ...(client?.client_id === clientId && client), client_id: clientId, client_secret: clientSecret };
  }

  saveClientInformation(client: OAuthClientInformationMixed): Promise<void> {
    return this.#save({ client });
  }

  /** Without the refresh token, which the SDK would spend once for each refused request. Only `renew` uses it. */
  tokens(): OAuthTokens | undefined {
    const { tokens } = this.#credentials;
    return tokens && { ...tokens, refresh_token: undefined };
  }

  saveTokens(tokens: OAuthTokens): Promise<void> {
    return this.#save({ tokens });
  }

  /** Refused tokens stay until a new sign-in replaces them, since the store may by now hold another process's. */
  async invalidateCredentials(scope: string): Promise<void> {
    if (scope === "all" || scope === "client") await this.#save({ client: undefined, tokens: undefined });
  }

  /**
   * Gets an access token in place of one that was refused, or nothing if the user has to sign in. A refresh token may
   * be good only once, so one caller runs `refresh`, and the others, in any process, take its result.
   */
  async renew(
    refused: string,
    refresh: (provider: OAuthClientProvider) => Promise<unknown>,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const newer = (): string | undefined => {
      const token = this.#credentials.tokens?.access_token;
      return token === refused ? undefined : token;
    };
    const renewOnce = async (): Promise<void> => {
      await this.load();
      if (!newer() && this.#credentials.tokens?.refresh_token) await refresh(await this.#refresher());
    };
    if (newer()) return newer();
    this.#renewal ??= this.#stored.whileLocked(renewOnce, signal).finally(() => {
      this.#renewal = undefined;
    });
    await this.#renewal;
    // A process that does not take the lock may have got there first.
    if (!newer()) await this.load();
    return newer();
  }

  /** The server has already spent the old refresh token, so the new one has to be stored before the process ends. */
  async finishRenewal(): Promise<void> {
    if (this.#renewal) await settlesWithin(Promise.allSettled([this.#renewal]), RENEWAL_GRACE_MS);
  }

  /** For the SDK's `auth`: it can refresh, and it starts no sign-in. */
  async #refresher(): Promise<OAuthClientProvider> {
    await this.#chooseRedirect();
    let { tokens } = this.#credentials;
    return {
      redirectUrl: this.redirectUrl,
      clientMetadata: this.clientMetadata,
      clientMetadataUrl: this.clientMetadataUrl,
      clientInformation: () => this.clientInformation(),
      saveClientInformation: (client) => this.saveClientInformation(client),
      tokens: () => tokens,
      saveTokens: (renewed) => this.saveTokens(renewed),
      invalidateCredentials: (scope) => {
        tokens = undefined;
        return this.invalidateCredentials(scope);
      },
      saveCodeVerifier() {},
      codeVerifier: () => "",
      redirectToAuthorization() {},
    };
  }

  saveCodeVerifier(verifier: string): void {
    this.#verifier = verifier;
  }

  codeVerifier(): string {
    return this.#active?.verifier ?? this.#verifier;
  }

  /** The user's time must not count against a request's, so the page is only noted here. */
  redirectToAuthorization(url: URL): void {
    this.#asked = { url, verifier: this.#verifier };
  }

  /** Takes the user through the page that the SDK asked for. Requests that were refused together share one visit. */
  complete(exchange: (code: string) => Promise<void>, signal: AbortSignal): Promise<void> {
    const asked = this.#asked;
    this.#asked = undefined;
    if (asked && !this.#active) {
      const done = this.#visit(asked.url, AbortSignal.any([signal, AbortSignal.timeout(SIGN_IN_TIMEOUT_MS)]))
        .then(exchange)
        .finally(() => {
          this.#active = undefined;
        });
      this.#active = { verifier: asked.verifier, done };
    }
    return this.#active?.done ?? Promise.resolve();
  }

  async #visit(page: URL, signal: AbortSignal): Promise<string> {
    if (!/^https?:$/.test(page.protocol)) throw this.#failure("its sign-in page is not a web address");
    const redirect = new URL(this.redirectUrl);
    const answer = Promise.withResolvers<URLSearchParams>();
    const server = createServer((request, response) => {
      const query = URL.parse(request.url ?? "", redirect.href)?.searchParams;
      const isAnswer = query?.get("state") === page.searchParams.get("state");
      response.writeHead(isAnswer ? 200 : 404, { "content-type": "text/plain", connection: "close" });
      response.end(isAnswer ? "You can close this page." : "", () => isAnswer && query && answer.resolve(query));
    });
    try {
      await listen(server, Number(redirect.port), redirect.hostname).catch(async (cause: unknown) => {
        // The registration names this port, so the next attempt needs a new one of each.
        await this.#save({ redirectUrl: "", client: undefined });
        throw this.#failure(`port ${redirect.port}, where its answer should arrive, is taken`, cause);
      });
      const opened = Promise.resolve(this.#options.open(page, this.#name)).then(() => answer.promise);
      const query = await untilAborted(signal, Promise.race([answer.promise, opened])).catch((cause: unknown) => {
        throw this.#failure(signal.aborted ? "it was not finished in time" : "its page could not be opened", cause);
      });
      const code = query.get("code");
      if (!code) throw this.#failure(`it was refused (${query.get("error") ?? "no reason given"})`);
      return code;
    } finally {
      server.close();
      server.closeAllConnections();
    }
  }

  async #chooseRedirect(): Promise<void> {
    if (!this.redirectUrl) this.#credentials.redirectUrl = `http://127.0.0.1:${await freePort()}/callback`;
  }

  async #save(changes: Partial<Credentials>): Promise<void> {
    this.#keep({ ...this.#credentials, ...changes });
    await this.#stored.write(this.#credentials);
  }

  #keep(credentials: Credentials): void {
    this.#credentials = credentials;
    const { tokens, client } = credentials;
    for (const secret of [tokens?.access_token, tokens?.refresh_token, tokens?.id_token, client?.client_secret]) {
      if (secret) this.#secrets.add(secret);
    }
    for (const old of [...this.#secrets].slice(0, -MAX_SECRETS)) this.#secrets.delete(old);
  }

  #failure(why: string, cause?: unknown): TurnwiseError {
    const problem = `Signing in to the MCP server "${this.#name}" failed: ${why}.`;
    return new TurnwiseError({ code: "not-signed-in", problem, remedy: "Connect again to retry.", cause });
  }
}

async function listen(server: Server, port: number, host: string): Promise<void> {
  await once(server.listen(port, host.replace(/^\[|\]$/g, "")), "listening");
}

async function freePort(): Promise<number> {
  const server = createServer();
  await listen(server, 0, "127.0.0.1");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
