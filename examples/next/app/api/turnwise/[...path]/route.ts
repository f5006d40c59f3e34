// The whole gateway as one Next.js route. Point a client at it with createClient({ url: "/api/turnwise", token }).
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { openaiCompatible } from "@turnwise/providers/openai";
import { createGateway, type Gateway } from "@turnwise/server";

export const runtime = "nodejs";

async function start(): Promise<Gateway> {
  const { BASE_URL = "http://localhost:11434/v1", API_KEY, MODEL, DATABASE = "chats.db", TOKEN = "" } = process.env;
  const app = new Orchestrator({
    providers: [openaiCompatible({ id: "local", baseURL: BASE_URL, apiKey: API_KEY, model: MODEL })],
    store: sqliteStore(DATABASE),
    approve: "inbox",
  });
  // With accounts, give `authenticate: async (request) => (await sessionOf(request))?.userId` in place of `token`.
  const gateway = createGateway(app, { token: TOKEN, basePath: "/api/turnwise", model: "local" });
  await app.recover();
  return gateway;
}

// `next build` imports this file and `next dev` reloads it, so it starts on the first request, once per process.
const shared = globalThis as { turnwise?: Promise<Gateway> };

async function handle(request: Request): Promise<Response> {
  shared.turnwise ??= start();
  return (await shared.turnwise).fetch(request);
}

export { handle as DELETE, handle as GET, handle as OPTIONS, handle as PATCH, handle as POST };
