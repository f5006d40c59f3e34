import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { messageOf } from "@turnwise/transcript";
import { checkedAddresses, checkLiteral, type GuardOptions, lookupBy, withoutBrackets } from "./guard.ts";

export interface GuardProxy {
  url: string;
  /** Why each request that was not passed on failed. */
  failures: Set<string>;
  close(): void;
}

/** A browser makes its own connections. Sending them through this proxy puts each one before the guard. */
export async function startGuardProxy(
  options: GuardOptions,
  isDenied: (host: string) => Promise<boolean>,
): Promise<GuardProxy> {
  const lookup = lookupBy((hostname) => checkedAddresses(hostname, options));
  const failures = new Set<string>();
  const sockets = new Set<Duplex>();
  const track = <Socket extends Duplex>(socket: Socket): Socket => {
    sockets.add(socket);
    return socket.on("error", () => {}).on("close", () => sockets.delete(socket));
  };
  const admit = async (address: string): Promise<URL> => {
    const url = new URL(address);
    if (await isDenied(url.host)) throw new Error(`The policy denies ${url.host}.`);
    await checkLiteral(url.hostname, options);
    return url;
  };
  const refuse = (client: { destroy(): void }, error: unknown): void => {
    if (failures.size < 10) failures.add(messageOf(error));
    client.destroy();
  };

  const server = createServer((request, response) => {
    admit(request.url ?? "")
      .then((url) => {
        const { method, headers } = request;
        const upstream = httpRequest(url, { method, headers, lookup, agent: false }, (answer) => {
          try {
            response.writeHead(answer.statusCode ?? 502, answer.headers);
            pipeline(answer, response, () => {});
          } catch (error) {
            // Node reads some replies that it will not write, such as one with a status under 100.
            refuse(response, error);
          }
        });
        request.pipe(upstream.on("socket", track).on("error", (error) => refuse(response, error)));
      })
      .catch((error: unknown) => refuse(response, error));
  });
  server.on("connection", track).on("connect", (request, client: Duplex) => {
    admit(`https://${request.url}`)
      .then(async ({ hostname, port }) => {
        const upstream = track(connect({ host: withoutBrackets(hostname), port: Number(port || 443), lookup }));
        await once(upstream, "connect");
        client.write("HTTP/1.1 200 OK\r\n\r\n");
        pipeline(client, upstream, client, () => {});
      })
      .catch((error: unknown) => refuse(client, error));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    failures,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
