// A worker process for the tests and the benchmark. Its one argument is a `WorkerSetup` as JSON.
import { once } from "node:events";
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { DefaultLogger, Runtime } from "@temporalio/worker";
import { postgresStore } from "@turnwise/cluster";
import { temporalScheduler, temporalWorker } from "@turnwise/cluster/temporal";
import { Orchestrator } from "@turnwise/core";
import { openaiCompatible } from "@turnwise/providers/openai";
import type { Reply, ScriptRequest } from "@turnwise/testing";
import { defineTool, type Tool } from "@turnwise/tools";
import type { WorkerSetup } from "./cluster.ts";

const { database, schema, temporal, modelURL, folder, host, tuning }: WorkerSetup = JSON.parse(process.argv[2] ?? "");
Runtime.install({
  logger: new DefaultLogger("ERROR"),
  telemetryOptions: { logging: { filter: { core: "ERROR" }, forward: {} } },
});

/** Each run of a tool leaves a line in a file, which outlives the process. */
function tool(
  name: string,
  needsApproval: Tool["needsApproval"],
  wait?: (conversationId: string) => Promise<void>,
): Tool {
  return defineTool({
    name,
    description: name,
    input: { type: "object" },
    needsApproval,
    async execute(_input, { conversationId, data }) {
      if (name === "later") data("receipt", 7731);
      appendFileSync(join(folder, "runs"), `${conversationId} ${name} ${process.pid}\n`);
      await wait?.(conversationId);
      return "ok";
    },
  });
}

async function untilReleased(conversationId: string): Promise<void> {
  while (!existsSync(join(folder, `release-${conversationId}`))) await setTimeout(20);
}

/** Asked to deploy, it makes that call until it has a result that is no error. */
function agentScript({ messages }: ScriptRequest): Reply {
  const isDue = JSON.stringify(messages[0]).includes("deploy") && !messages.some(({ isError }) => isError === false);
  return isDue ? { calls: [{ shell: "deploy" }] } : `Agent on ${host?.name}`;
}

const agents = host ? [(await import("@turnwise/testing")).fakeAgent(agentScript)] : [];
const headers = { "x-worker": String(process.pid) };
const store = postgresStore(database, { schema });
const app = new Orchestrator({
  providers: [openaiCompatible({ id: "local", baseURL: modelURL, model: "m1", headers }), ...agents],
  tools: [
    tool("quick", false),
    tool("guarded", true),
    tool("slow", false, untilReleased),
    tool("later", "deferred"),
    defineTool({ name: "page", description: "page", client: true }),
  ],
  plugins: [
    {
      name: "steps",
      prepareStep: ({ activities }) => (activities[0]?.name === "page" ? { tools: ["quick"] } : undefined),
    },
  ],
  approve: "inbox",
  store,
  scheduler: temporalScheduler(temporal),
});
const worker = await temporalWorker({
  ...temporal,
  app,
  store,
  host,
  worker: { ...tuning, workflowBundle: { codePath: join(folder, "workflows.js") } },
});

// The worker notices a signal within a tenth of a second, so a later timer finds it draining.
const draining = once(process, "SIGTERM").then(() => setTimeout(500));
process.on("message", async (question) => {
  if (question === "when draining") await draining;
  globalThis.gc?.();
  process.send?.(process.memoryUsage());
});
process.on("disconnect", () => process.exit());
process.send?.("ready");
await worker.stopped;
await app.close();
process.channel?.unref();
