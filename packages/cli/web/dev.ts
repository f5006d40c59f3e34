/** `npm run dev`: the workspace from source, behind Vite, which reloads the page's code as it changes. */
import { createServer } from "vite";
import { startWorkspace } from "../src/workspace/start.ts";

const root = import.meta.dirname;
const workspace = await startWorkspace({ host: "127.0.0.1", port: 0, pages: root, onError: console.error });
// `Host` is passed on unchanged, so the gateway sees requests from its own origin.
const proxy = { "^/(api/|sign-in|preview)": { target: workspace.origin } };
const server = { host: "127.0.0.1", port: 8082, cors: false, proxy };
const vite = await createServer({ root, server, clearScreen: false });
await vite.listen();
const announce = (): void =>
  console.log(`Turnwise is at ${vite.resolvedUrls?.local[0]}${new URL(workspace.newLink()).hash}`);
announce();
if (process.stdin.isTTY) process.stdin.on("data", announce).unref();

await new Promise((stop) => process.on("SIGINT", stop).on("SIGTERM", stop));
await Promise.all([workspace.close(), vite.close()]);
