import { once } from "node:events";
import { createServer, request as send } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished, vi } from "vitest";

/** A proxy that the environment names for the test. Whatever it is asked for, it passes to one port on loopback. */
export async function startProxy(port: number, { tunnels = true, except = "" } = {}) {
  const asked: string[] = [];
  const server = createServer((request, response) => {
    asked.push(`${request.method} ${request.url}`);
    const { pathname, search } = new URL(request.url ?? "");
    const { method, headers } = request;
    const upstream = send({ host: "127.0.0.1", port, path: pathname + search, method, headers }, (answer) =>
      pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.headers), () => {}),
    );
    request.pipe(upstream.on("error", () => response.destroy()));
  });
  server.on("connect", (request, client) => {
    asked.push(`CONNECT ${request.url}`);
    if (!tunnels) return client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, connect(port, "127.0.0.1"), client, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  for (const [name, value] of Object.entries({ http_proxy: url, https_proxy: url, no_proxy: except })) {
    vi.stubEnv(name, value);
    vi.stubEnv(name.toUpperCase(), value);
  }
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
  });
  return asked;
}
