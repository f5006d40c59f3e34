import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { type Environment, parseObject } from "@turnwise/process";
import type { JsonObject } from "@turnwise/transcript";

const maxBodyBytes = 64 * 1024 * 1024;

/** Answers one JSON message. `undefined` is "accepted, nothing to say". `signal` aborts if the caller hangs up. */
export type Handler = (message: JsonObject, signal: AbortSignal) => Promise<object> | undefined;

/** Where an agent's process calls back to the host. */
export interface Loopback {
  url: string;
  /** The value of the `Authorization` header, without which every request is refused. */
  authorization: string;
  close(): Promise<void>;
}

export async function listenOnLoopback(handle: Handler): Promise<Loopback> {
  const authorization = `Bearer ${randomBytes(32).toString("base64url")}`;
  const server = createServer((request, response) => {
    if (!matches(request.headers.authorization, authorization)) response.writeHead(401).end();
    else if (request.method !== "POST") response.writeHead(405, { allow: "POST" }).end();
    else serve(request, response, handle).catch(() => response.destroy());
  });
  // If we dropped an idle connection just as the agent reused it, its call would fail.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    authorization,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}

/** Keeps a child's calls to the host, and their token, away from a proxy that its environment names. */
export function bypassProxy(env: Environment): Environment {
  if (!Object.keys(env).some((name) => env[name] && /^(https?|all)_proxy$/i.test(name))) return {};
  const present = env.no_proxy || env.NO_PROXY;
  const hosts = present === "*" ? present : [present, "127.0.0.1"].filter(Boolean).join(",");
  return { NO_PROXY: hosts, no_proxy: hosts };
}

function matches(given: string | undefined, expected: string): boolean {
  const bytes = Buffer.from(given ?? "");
  return bytes.length === expected.length && timingSafeEqual(bytes, Buffer.from(expected));
}

async function serve(request: IncomingMessage, response: ServerResponse, handle: Handler): Promise<void> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBodyBytes) return void response.writeHead(413).end();
    chunks.push(chunk);
  }
  const message = parseObject(Buffer.concat(chunks).toString());
  if (!message) return void response.writeHead(400).end();

  const caller = new AbortController();
  const answer = handle(message, caller.signal);
  if (!answer) return void response.writeHead(202).end();
  response.writeHead(200, { "content-type": "application/json" });
  // An approval may take hours, and HTTP clients give up after five silent minutes. JSON may begin with spaces.
  const heartbeat = setInterval(() => response.write(" "), 20_000);
  response.once("close", () => {
    clearInterval(heartbeat);
    if (!response.writableEnded) caller.abort();
  });
  response.end(JSON.stringify(await answer));
}
