/** Puts real keys in the place of an agent's placeholders, on the way to the service that they are for. */
import { readFileSync } from "node:fs";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { pipeline } from "node:stream";
import { rootCertificates, type SecureContext, TLSSocket } from "node:tls";
import { isSecretName } from "@turnwise/transcript/secrets";
import type { Environment } from "../options.ts";

/** These are about one connection, and the host is ours to name. */
const NOT_PASSED_ON = /^(host|connection|keep-alive|proxy-.*)$/i;

/** Only in headers that carry keys. A service may quote any other header, or the body, back in an error. */
export function withRealKeys(rawHeaders: readonly string[], keys: Record<string, string>): string[] {
  return rawHeaders.map((text, index) =>
    index % 2 === 1 && isSecretName(rawHeaders[index - 1] ?? "")
      ? Object.entries(keys).reduce((value, [placeholder, key]) => value.split(placeholder).join(key), text)
      : text,
  );
}

/** Stands in for one service, and passes each request on to it. */
export class KeyedService {
  readonly url: URL;
  readonly port: number;
  readonly isSecure: boolean;
  readonly keys: Record<string, string> = {};
  /** What we show the program, for a service on HTTPS. */
  identity: SecureContext | undefined;
  readonly #env: Environment;
  #agent: http.Agent | undefined;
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
      .createServer({ keepAliveTimeout: 0 }, (request, response) => this.#forward(request, response))
      // Agents then fall back to plain requests.
      .on("upgrade", (_request, client) => client.end("HTTP/1.1 426 Upgrade Required\r\ncontent-length: 0\r\n\r\n"));
    const secured = this.isSecure && new TLSSocket(socket, { isServer: true, secureContext: this.identity });
    this.#server.emit("connection", secured ? secured.on("error", () => socket.destroy()) : socket);
  }

  close(): void {
    this.#agent?.destroy();
  }

  #forward(request: IncomingMessage, response: ServerResponse): void {
    try {
      const isKept = (_text: string, index: number): boolean =>
        !NOT_PASSED_ON.test(request.rawHeaders[index - (index % 2)] ?? "");
      const headers = ["host", this.url.host, ...withRealKeys(request.rawHeaders.filter(isKept), this.keys)];
      // A whole URL as the path could name another host behind the same address, and TRACE echoes the request.
      if (!request.url?.startsWith("/") || request.method === "TRACE") return void response.writeHead(400).end();
      const options = { method: request.method, path: request.url, headers, agent: this.#connections() };
      const upstream = (this.isSecure ? https : http).request(this.url.origin, options, (answer) => {
        response.writeHead(Math.max(answer.statusCode ?? 502, 200), answer.rawHeaders).flushHeaders();
        pipeline(answer, response, () => {});
      });
      request.pipe(upstream.on("error", () => response.destroy()));
      response.on("close", () => response.writableFinished || upstream.destroy());
    } catch {
      response.destroy();
    }
  }

  #connections(): http.Agent {
    if (this.#agent) return this.#agent;
    const isLocal = /^(127\.0\.0\.1|localhost|\[::1\])$/.test(this.url.hostname);
    const options = { keepAlive: true, timeout: 4000, ...(!isLocal && { proxyEnv: process.env }) };
    const extra = extraCertificates(this.#env);
    const ca = extra.length > 0 ? [...rootCertificates, ...extra] : undefined;
    this.#agent = this.isSecure ? new https.Agent({ ...options, ca }) : new http.Agent(options);
    return this.#agent;
  }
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
