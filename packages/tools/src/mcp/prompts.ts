import type { JsonObject, Part } from "@turnwise/transcript";
import type { PluginCommand } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { splitWords } from "../commands/arguments.ts";
import { defineTool } from "../define-tool.ts";
import { toolResult } from "../tool-result.ts";
import type { MCPEntry } from "./connection.ts";

/** A server's prompt as `/server:prompt`. Rules see it as the tool `server__prompt`. */
export function promptCommand(
  server: string,
  prompt: MCPEntry,
  get: (values: Record<string, string>) => Promise<Part[]>,
): PluginCommand {
  const declared = (Array.isArray(prompt.arguments) ? prompt.arguments : []) as (JsonObject | null)[];
  const names = declared.map((each) => String(each?.name));
  const name = `${server}:${prompt.name}`;
  const hint = names.map((each, index) => (declared[index]?.required ? `<${each}>` : `[${each}]`)).join(" ");
  const tool = defineTool({
    name: `${server}__${prompt.name}`.replace(/[^\w-]/g, "_").slice(0, 64),
    description: `Gets the prompt ${name}`,
    input: z.object({ arguments: z.string() }),
    kind: "read",
    needsApproval: false,
    idempotent: true,
    describe: () => ({ actions: [{ effect: "tool" }], title: `/${name}` }),
    async execute(input) {
      const values = valuesFor(names, splitWords(input.arguments));
      const missing = names.find((each, index) => declared[index]?.required && !values.has(each));
      if (missing) throw new Error(`It needs \`${missing}\`. Type /${name} ${hint}`);
      const parts = await get(Object.fromEntries(values));
      return toolResult({
        output: parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n"),
        attachments: parts.filter((part) => part.type !== "text"),
      });
    },
  });
  return { name, description: String(prompt.description ?? prompt.title ?? ""), hint: hint || undefined, tool };
}

/** `name=value` sets that argument. Other words fill the rest in order, and the last takes all that are left. */
function valuesFor(names: readonly string[], words: readonly string[]): Map<string, string> {
  const values = new Map<string, string>();
  const rest: string[] = [];
  for (const word of words) {
    const name = names.find((each) => word.startsWith(`${each}=`));
    if (name) values.set(name, word.slice(name.length + 1));
    else rest.push(word);
  }
  const open = names.filter((name) => !values.has(name));
  for (const [index, name] of open.slice(0, rest.length).entries())
    values.set(name, rest.slice(index, index === open.length - 1 ? undefined : index + 1).join(" "));
  return values;
}
