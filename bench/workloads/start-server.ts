import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

export async function startServer(): Promise<{ url: string; close(): void }> {
  const child = fork(join(import.meta.dirname, "server.mjs"), { execArgv: [] });
  const [port] = await once(child, "message");
  return { url: `http://127.0.0.1:${port}`, close: () => child.disconnect() };
}
