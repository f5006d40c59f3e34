// Accepts messages and streams events. It runs no turns, so any gateway can serve any request.
import { serve } from "@hono/node-server";
import { createGateway } from "@turnwise/server";
import { app, setting } from "./app.ts";

const gateway = createGateway(app, { token: setting("TOKEN") });
const server = serve({ fetch: gateway.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => {
  console.log(`gateway ${process.pid} is at http://127.0.0.1:${port}`);
});

process.once("SIGTERM", async () => {
  gateway.close();
  server.close();
  await app.close();
});
