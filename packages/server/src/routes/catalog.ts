import { resolve } from "node:path";
import { z } from "zod";
import { notFound } from "../http/errors.ts";
import { listAudit, listTasks } from "../lists.ts";
import { model, page, provider } from "./responses.ts";
import { type Route, route } from "./route.ts";
import { conversationId, cursor, id, limit } from "./schemas.ts";

const task = z
  .looseObject({ id: z.string(), conversationId: z.string(), text: z.string(), status: z.string() })
  .meta({ id: "Task", description: "`Task` of @turnwise/core" });

const auditEntry = z
  .looseObject({
    at: z.number(),
    conversationId: z.string(),
    tool: z.string(),
    decision: z.string(),
    status: z.string(),
  })
  .meta({ id: "AuditEntry", description: "`AuditEntry` of @turnwise/core" });

export const catalogRoutes: Route[] = [
  route({
    id: "listAgents",
    method: "get",
    path: "/api/acp/agents",
    summary: "Every provider, with its status, models, efforts and modes",
    query: z.strictObject({
      refresh: z.enum(["true", "false"]).optional(),
      wait: z.enum(["true", "false"]).optional(),
    }),
    json: z.looseObject({ agents: z.array(provider) }),
    async handle({ query, access }) {
      const [{ catalog }, refresh] = [access, query.refresh === "true"];
      const agents = await (query.wait === "false" ? catalog.summariesSoFar(refresh) : catalog.summaries(refresh));
      // A subscription is the host's, and its use shows how busy other callers are.
      return { agents: access.owner === undefined ? agents : agents.map(({ limits: _, ...agent }) => agent) };
    },
  }),
  route({
    id: "listModels",
    method: "get",
    path: "/api/models",
    summary: "Every model reference that can be used now",
    json: z.looseObject({ models: z.array(model) }),
    handle: async ({ access }) => ({ models: await access.catalog.references() }),
  }),
  route({
    id: "listTools",
    method: "get",
    path: "/api/tools",
    summary: "The orchestrator's tools, those of its plugins included",
    json: z.looseObject({
      tools: z.array(z.looseObject({ name: z.string(), description: z.string(), inputSchema: z.looseObject({}) })),
    }),
    async handle({ access }) {
      const tools = await access.app.tools.available();
      return { tools: tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema })) };
    },
  }),
  route({
    id: "listRoots",
    method: "get",
    path: "/api/roots",
    summary: "The folders in which a conversation may work",
    json: z.looseObject({ roots: z.array(z.string()) }),
    handle: async ({ access }) => ({ roots: (await access.roots()).map((root) => resolve(root)) }),
  }),
  route({
    id: "listTasks",
    method: "get",
    path: "/api/tasks",
    summary: "The caller's running and finished requests, latest first",
    query: z.strictObject({ conversationId: conversationId.optional(), limit, cursor }),
    json: page(task),
    handle: ({ query, access }) => listTasks(access, query),
  }),
  route({
    id: "getTask",
    method: "get",
    path: "/api/tasks/{id}",
    summary: "One task, by the id of its turn",
    json: task,
    async handle({ params, access }) {
      const found = await access.app.tasks.get(params.id, {
        owner: access.permissions.hasRules ? undefined : access.owner,
      });
      if (!found || !(await access.visible(found.conversationId))) throw notFound("task");
      return found;
    },
  }),
  route({
    id: "listAudit",
    method: "get",
    path: "/api/audit",
    summary: "The calls made in the caller's conversations and who decided them, latest first",
    query: z.strictObject({
      conversationId: conversationId.optional(),
      turnId: id.optional(),
      actor: z.string().optional(),
      tool: id.optional(),
      decision: z.enum(["allow", "deny", "none"]).optional(),
      status: z.enum(["completed", "failed", "denied", "cancelled", "interrupted", "deferred"]).optional(),
      withheld: z.literal("true").optional().describe("Only calls whose result a plugin refused"),
      since: z.coerce.number().int().optional(),
      until: z.coerce.number().int().optional(),
      limit,
      cursor,
    }),
    json: page(auditEntry),
    handle: ({ query, access }) => listAudit(access, { ...query, withheld: query.withheld && true }),
  }),
];
