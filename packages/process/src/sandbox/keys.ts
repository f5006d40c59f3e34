/** Puts real keys in the place of an agent's placeholders, on the way to the service that they are for. */
import { readFileSync } from "node:fs";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { pipeline } from "node:stream";
import { rootCertificates, type SecureContext, TLSSocket } from "node:tls";
import type { Service } from "@turnwise/transcript/sandbox";
import { isSecretName } from "@turnwise/transcript/secrets";
import type { Environment } from "../options.ts";
import { proxyFor } from "../proxy-for.ts";

/** These are about one connection, and the host is ours to name. */
const NOT_PASSED_ON = /^(host|connection|keep-alive|proxy-.*)$/i;

type Keys = NonNullable<Service["keys"]>;

/** Only in headers that carry keys. A service may quote any other header, or the body, back in an error. */
export async function withRealKeys(rawHeaders: readonly string[], keys: Keys): Promise<string[]> {
  const headers = rawHeaders.map(async (given, index) => {
    if (index % 2 === 0 || !isSecretName(rawHeaders[index - 1] ?? "")) return given;
    let text = given;
    for (const [placeholder, key] of Object.entries(keys)) {
      if (text.includes(placeholder)) text = text.split(placeholder).join(typeof key === "string" ? key : await key());
    }
    return text;
  });
  return Promise.all(headers);
}

/** Stands in for one service, and passes each request on to it. */
export class KeyedService {
  readonly url: URL;
  readonly port: number;
  readonly isSecure: boolean;
  readonly keys: Keys = {};
  /** What we show the program, for a service on HTTPS. */
  identity: SecureContext | undefined;
  readonly #env: Environment;
  #agent: Promise<{ agent: http.Agent; ca: string[] | undefined }> | undefined;
  #server: http.Server | undefined;

  /** `env` is the program's, and may name certificates to trust. */
  constructor(url: URL, env: Environment) {
    this.url = url;
    this.isSecure = url.protocol === "https:";
    this.port = Number(url.port || (this.isSecure ? 443 : 80));
    this.#env = env;
  }

  get hasKeys(): boolean {
    return Object.keys(this.keys).length > 0;
  }

  accept(socket: Socket): void {
    this.#server ??= http
      .createServer({ keepAliveTimeout: 0 }, (request, response) => {
        this.#forward(request, response).catch(() => response.destroy());
      })
      // Agents then fall back to plain requests.
      .on("upgrade", (_request, client) => client.end("HTTP/1.1 426 Upgrade Required\r\ncontent-length: 0\r\n\r\n"));
    const secured = this.isSecure && new TLSSocket(socket, { isServer: true, secureContext: this.identity });
    this.#server.emit("connection", secured ? secured.on("error", () => socket.destroy()) : socket);
  }

  close(): void {
    this.#agent?.then(
      ({ agent }) => agent.destroy(),
      () => {},
    );
  }

  async #forward(request: IncomingMessage, response: ServerResponse): Promise<void> {
    // A whole URL as the path could name another host behind the same address, and TRACE echoes the request.
    if (!request.url?.startsWith("/") || request.method === "TRACE") return void response.writeHead(400).end();
    const isKept = (_text: string, index: number): boolean =>
      !NOT_PASSED_ON.test(request.rawHeaders[index - (index % 2)] ?? "");
    const keyed = await withRealKeys(request.rawHeaders.filter(isKept), this.keys);
    this.#agent ??= this.#connections();
    const { agent, ca } = await this.#agent;
    if (response.destroyed) return;
    const headers = ["host", this.url.host, ...keyed];
    // The agents for proxies look headers up by name, which a list does not allow.
    const options = { method: request.method, path: request.url, headers: byName(headers), agent, ca };
    const upstream = (this.isSecure ? https : http).request(this.url.origin, options, (answer) => {
      response.writeHead(Math.max(answer.statusCode ?? 502, 200), answer.rawHeaders).flushHeaders();
      pipeline(answer, response, () => {});
    });
    request.pipe(upstream.on("error", () => response.destroy()));
    response.on("close", () => response.writableFinished || upstream.destroy());
  }

  async #connections(): Promise<{ agent: http.Agent; ca: string[] | undefined }> {
    const extra = extraCertificates(this.#env);
    const ca = extra.length > 0 ? [...rootCertificates, ...extra] : undefined;
    const proxy = await proxyFor(this.url);
    const pooling = { keepAlive: true, timeout: 4000 };
    if (!proxy) return { agent: new (this.isSecure ? https : http).Agent(pooling), ca };
    if (!this.isSecure) return { agent: new (await import("http-proxy-agent")).HttpProxyAgent(proxy, pooling), ca };
    return { agent: new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, pooling), ca };
  }
}

function byName(rawHeaders: readonly string[]): Record<string, string> {
  const headers = new Headers();
  for (let index = 0; index < rawHeaders.length; index += 2) {
    headers.append(rawHeaders[index] ?? "", rawHeaders[index + 1] ?? "");
  }
  return Object.fromEntries(headers);
}

/** The authorities that the user has told the program to trust, such as a company's. */
export function extraCertificates(env: Environment): string[] {
  return [env.NODE_EXTRA_CA_CERTS, env.SSL_CERT_FILE, env.CODEX_CA_CERTIFICATE].flatMap((file) => {
    try {
      return file ? readFileSync(file, "utf8") : [];
    } catch {
      return [];
    }
  });
}
