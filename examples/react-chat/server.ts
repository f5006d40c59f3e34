// Serves chat.tsx and its gateway: BASE_URL=http://localhost:11434/v1 MODEL=qwen3 node examples/react-chat/server.ts
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { openaiCompatible } from "@turnwise/providers/openai";
import { createGateway } from "@turnwise/server";
import { defineTool } from "@turnwise/tools";
import { build } from "esbuild";
import { z } from "zod";

const { BASE_URL = "http://localhost:11434/v1", API_KEY, MODEL, PORT = "3000" } = process.env;
const { DATABASE = "react-chat.db", TOKEN = randomUUID() } = process.env;

const refund = defineTool({
  name: "refund",
  description: "Refund an order",
  input: z.object({ amount: z.number() }),
  needsApproval: true,
  execute: ({ amount }) => `Refunded ${amount}`,
});

const app = new Orchestrator({
  providers: [openaiCompatible({ id: "local", baseURL: BASE_URL, apiKey: API_KEY, model: MODEL })],
  tools: [refund],
  store: sqliteStore(DATABASE),
  approve: "inbox",
});
await app.recover();
const gateway = createGateway(app, { token: TOKEN, model: "local" });

const { outputFiles } = await build({
  entryPoints: [fileURLToPath(new URL("chat.tsx", import.meta.url))],
  // For a clone that runs from source. Installed packages have none.
  conditions: process.execArgv.includes("--conditions=@turnwise/source") ? ["@turnwise/source"] : undefined,
  jsx: "automatic",
  bundle: true,
  minify: true,
  write: false,
});
const page = '<!doctype html><meta charset="utf-8"><title>Chat</title><body><script src="/chat.js"></script>';

function respond(request: Request): Response | Promise<Response> {
  const { pathname } = new URL(request.url);
  if (pathname === "/") return new Response(page, { headers: { "content-type": "text/html" } });
  if (pathname !== "/chat.js") return gateway.fetch(request);
  return new Response(outputFiles[0]?.text, { headers: { "content-type": "text/javascript" } });
}

serve({ fetch: respond, hostname: "127.0.0.1", port: Number(PORT) }, ({ port }) => {
  console.log(`http://127.0.0.1:${port}/#token=${TOKEN}`);
});
