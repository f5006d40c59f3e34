import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

export interface Listener {
  port: number;
  connections: number;
  close(): void;
}

/** A loopback server that counts who reaches it. It redirects each request to `location`, or else refuses it. */
export async function listen(location?: string): Promise<Listener> {
  const server = createServer((_request, response) =>
    (location ? response.writeHead(302, { location }) : response.writeHead(400)).end(),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const listener: Listener = {
    port: (server.address() as AddressInfo).port,
    connections: 0,
    close: () => server.close().closeAllConnections(),
  };
  server.on("connection", () => {
    listener.connections += 1;
  });
  return listener;
}
