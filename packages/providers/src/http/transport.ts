import type { Agent, IncomingMessage } from "node:http";
import { proxyFor } from "@turnwise/process/proxy-for";
import type { JsonBytes } from "./json-bytes.ts";
import { readInRounds } from "./read-in-rounds.ts";

export interface HttpRequest {
  url: URL;
  method: string;
  headers: Record<string, string>;
  body?: JsonBytes;
}

export interface Reply {
  status: number;
  header(name: string): string | undefined;
  /** Resolves at the end of the body and rejects if it is cut. `onText` must not throw. */
  read(onText: (text: string) => void): Promise<void>;
}

/** Moves bytes and decides nothing: it follows no redirect and has no timeout. */
export interface Transport {
  send(request: HttpRequest, signal: AbortSignal): Promise<Reply>;
  close(): void;
}

/** `timeout` ends pooled sockets only, and lets Node honour a server's shorter `Keep-Alive` hint. */
const pooling = { keepAlive: true, timeout: 30_000 };

/** `node:http` costs about half of what `fetch` does, and has no five-minute limit on a slow model's silence. */
export function nodeTransport(): Transport {
  let agent: Promise<Agent> | undefined;
  return {
    async send({ url, method, headers, body }, signal) {
      agent ??= createAgent(url);
      const sent = { "accept-encoding": "identity", ...headers, ...(body && { "content-length": body.length }) };
      // With the pool's timeout left on, each piece of a reply would restart a timer that nobody listens to.
      const options = { method, headers: sent, agent: await agent, timeout: 0 };
      signal.throwIfAborted();
      return new Promise((resolve, reject) => {
        const request = clientFor(url).request(url, options, (response) => resolve(replyOf(response)));
        // Node's own `signal` option destroys with an error, which nobody hears if the reply has just come in full.
        signal.addEventListener("abort", () => request.destroy());
        for (const part of body?.parts ?? []) request.write(part);
        request.on("error", reject).end();
      });
    },
    close() {
      agent?.then((open) => open.destroy(), ignore);
      agent = undefined;
    },
  };
}

export function fetchTransport(send: typeof fetch): Transport {
  return {
    async send({ url, method, headers, body }, signal) {
      // Wrappers that log or sign a request expect its JSON as a string.
      const response = await send(url.href, { method, headers, body: body?.toString(), signal, redirect: "manual" });
      return {
        status: response.status,
        header: (name) => response.headers.get(name) ?? undefined,
        async read(onText) {
          const decoder = new TextDecoder();
          for await (const bytes of response.body ?? []) {
            if (signal.aborted) return;
            onText(decoder.decode(bytes, { stream: true }));
          }
        },
      };
    },
    close: ignore,
  };
}

/** An `import` of `node:http` runs its getters, and so loads all of undici: a large share of a cold start. */
function clientFor(url: URL): Pick<typeof import("node:http"), "request" | "Agent"> {
  return url.protocol === "https:" ? process.getBuiltinModule("node:https") : process.getBuiltinModule("node:http");
}

function replyOf(response: IncomingMessage): Reply {
  readInRounds(response);
  const ended = new Promise<void>((resolve, reject) => response.on("end", resolve).on("error", reject));
  ended.catch(ignore);
  return {
    status: response.statusCode ?? 0,
    header: (name) => response.headers[name]?.toString(),
    read(onText) {
      response.setEncoding("utf8").on("data", onText);
      return ended;
    },
  };
}

async function createAgent(url: URL): Promise<Agent> {
  const proxy = await proxyFor(url);
  if (!proxy) return new (clientFor(url).Agent)(pooling);
  if (url.protocol === "http:") return new (await import("http-proxy-agent")).HttpProxyAgent(proxy, pooling);
  const { HttpsProxyAgent } = await import("https-proxy-agent");
  // A tunnel that is still being opened is in no pool, so `destroy` alone would leave its socket behind.
  const closing = new AbortController();
  const agent = new HttpsProxyAgent(proxy, { ...pooling, signal: closing.signal });
  process.getBuiltinModule("node:events").setMaxListeners(0, closing.signal);
  const destroy = agent.destroy.bind(agent);
  agent.destroy = (): void => {
    destroy();
    closing.abort();
  };
  return agent;
}

function ignore(): void {}
