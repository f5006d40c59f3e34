import { type JsonObject, messageOf } from "@turnwise/transcript";
import type { Tool, ToolContext } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { defineTool } from "../define-tool.ts";
import { resultOf } from "./content.ts";
import { toolName } from "./names.ts";
import { portableSchema } from "./portable-schema.ts";

const MAX_DESCRIPTION_CHARACTERS = 8000;

const Listed = z.object({
  name: z.string().min(1),
  title: z.string().nullish().catch(undefined),
  description: z.string().nullish().catch(undefined),
  inputSchema: z.unknown().optional(),
  execution: z.object({ taskSupport: z.string().optional() }).nullish().catch(undefined),
});

/** What its tools need of a server's connection. */
interface Server {
  readonly name: string;
  call(method: string, params: JsonObject, context: ToolContext): Promise<JsonObject>;
  resources(): Promise<JsonObject[]>;
}

/** Makes a tool of each entry that can be one, and says why the others cannot. */
export function toolsOf(
  server: Server,
  entries: unknown[],
  hasResources: boolean,
): { tools: Tool[]; skipped: string[] } {
  const tools = new Map<string, Tool>();
  const skipped: string[] = [];
  for (const entry of entries) {
    try {
      const tool = remoteTool(server, entry);
      if (!tools.has(tool.name)) tools.set(tool.name, tool);
    } catch (error) {
      skipped.push(`${JSON.stringify((entry as JsonObject | null)?.name ?? "")}: ${messageOf(error)}`);
    }
  }
  const resources = hasResources ? resourceTool(server) : undefined;
  if (resources && !tools.has(resources.name)) tools.set(resources.name, resources);
  return { tools: [...tools.values()], skipped };
}

function remoteTool(server: Server, entry: unknown): Tool {
  const parsed = Listed.safeParse(entry);
  if (!parsed.success) throw new Error(`its ${parsed.error.issues[0]?.path.join(".") || "entry"} is not valid`);
  const { name, title, description, inputSchema, execution } = parsed.data;
  if (execution?.taskSupport === "required") throw new Error("it runs only as an MCP task, which is not supported");
  const { schema, restoreNames } = portableSchema(inputSchema);
  return defineTool({
    name: toolName(server.name, name),
    description: (description || title || name).slice(0, MAX_DESCRIPTION_CHARACTERS).toWellFormed(),
    input: schema,
    // A server's hints about its own tools are claims, so they earn neither trust nor a rerun.
    needsApproval: true,
    describe: () => ({ actions: [{ effect: "tool" }], title: `${server.name}: ${title ?? name}` }),
    execute: async (input, context) =>
      resultOf(await server.call("tools/call", { name, arguments: restoreNames(input) }, context)),
  });
}

function resourceTool(server: Server): Tool {
  return defineTool({
    name: toolName(server.name, "resources"),
    description: `Read a resource of the ${server.name} server, or without \`uri\`, list its resources.`,
    input: z.object({ uri: z.string().optional() }),
    kind: "read",
    needsApproval: true,
    idempotent: true,
    async execute({ uri }, context) {
      if (uri) return resultOf({ content: (await server.call("resources/read", { uri }, context)).contents });
      const lines = (await server.resources()).map(({ uri, uriTemplate, name, description }) =>
        [uri ?? uriTemplate, name, description].filter(Boolean).join(" | "),
      );
      return resultOf({ content: [{ text: lines.join("\n") }] });
    },
  });
}
