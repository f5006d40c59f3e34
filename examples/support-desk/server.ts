// A support desk for two shops: BASE_URL=http://localhost:11434/v1 MODEL=qwen3 node examples/support-desk/server.ts
// It prints a link for each person. Ask for a refund as ann, and approve it as mia.
import { createHmac, randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { openaiCompatible } from "@turnwise/providers/openai";
import { type Caller, createGateway, type Identity } from "@turnwise/server";
import { build } from "esbuild";
import { listOrders, refund } from "./tools.ts";

const { BASE_URL = "http://localhost:11434/v1", API_KEY, MODEL, PORT = "3000" } = process.env;
const { DATABASE = "support-desk.db", SECRET = randomUUID() } = process.env;

// Your own sign-in goes here.
const people: Identity[] = [
  { owner: "ann", organization: "acme" },
  { owner: "mia", organization: "acme", roles: ["manager"] },
  { owner: "gus", organization: "globex" },
  { owner: "eve", organization: "globex", roles: ["manager"] },
  { owner: "ops", roles: ["operator"] },
];
const byToken = new Map(people.map((one) => [createHmac("sha256", SECRET).update(one.owner).digest("hex"), one]));
const isManager = ({ roles }: Caller) => roles?.includes("manager");

const app = new Orchestrator({
  providers: [openaiCompatible({ id: "local", baseURL: BASE_URL, apiKey: API_KEY, model: MODEL })],
  instructions: "You are a shop's support desk. Look an order up before you refund it.",
  tools: [listOrders, refund],
  store: sqliteStore(DATABASE),
  approve: "inbox",
});
await app.recover();

const gateway = createGateway(app, {
  model: "local",
  authenticate: (request) => byToken.get(request.headers.get("authorization")?.replace("Bearer ", "") ?? ""),
  may: (action, { caller, conversation }) =>
    caller.owner === conversation.owner ||
    (action === "view" && isManager(caller) && caller.organization === conversation.metadata.organization),
  listsOthers: isManager,
  // With `remember`, later refunds would need no manager.
  mayAnswer: (_request, caller, answer) => isManager(caller) && !answer?.remember,
  async routes(request, { owner, organization, roles = [] }) {
    const { pathname } = new URL(request.url);
    if (pathname === "/api/me") return Response.json({ owner, organization, roles });
    if (pathname !== "/api/desk/usage" || roles.length === 0) return undefined;
    const rows = await app.usage({ groupBy: "organization" });
    return Response.json(rows.filter(({ key }) => roles.includes("operator") || key === organization));
  },
});

const { outputFiles } = await build({
  entryPoints: [fileURLToPath(new URL("page.tsx", import.meta.url))],
  // For a clone that runs from source. Installed packages have none.
  conditions: process.execArgv.includes("--conditions=@turnwise/source") ? ["@turnwise/source"] : undefined,
  jsx: "automatic",
  bundle: true,
  minify: true,
  write: false,
});
const page = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Support desk</title>
<style>
  body { font: 16px/1.5 system-ui; max-width: 44rem; margin: 2rem auto; padding: 0 1rem }
  [data-part=turn], section { border-top: 1px solid #ddd; padding: 0.5rem 0 }
  [data-part=message][data-role=user] { font-weight: 600 }
  th, td { text-align: left; padding-right: 1.5rem }
  meter { width: 14rem }
</style>
<body><script src="/page.js"></script>`;

function respond(request: Request): Response | Promise<Response> {
  const { pathname } = new URL(request.url);
  if (pathname === "/") return new Response(page, { headers: { "content-type": "text/html" } });
  if (pathname !== "/page.js") return gateway.fetch(request);
  return new Response(outputFiles[0]?.text, { headers: { "content-type": "text/javascript" } });
}

serve({ fetch: respond, hostname: "127.0.0.1", port: Number(PORT) }, ({ port }) => {
  const links = [...byToken].map(([token, { owner }]) => `${owner} http://127.0.0.1:${port}/#${token}`);
  console.log(links.join("\n"));
});
