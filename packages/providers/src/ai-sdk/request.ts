import type { LanguageModelV4CallOptions as CallOptions, LanguageModelV4 } from "@ai-sdk/provider";
import type { JsonObject } from "@turnwise/transcript";
import type { ModelRequest } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import { withOutputInWords } from "../http/history.ts";
import { isObject, merge, objectOf } from "../http/json.ts";
import { ignored } from "../http/notices.ts";
import { parametersOf, strictForm } from "../http/schema.ts";
import { namesOf, type VendorOptions } from "../http/vendor-options.ts";
import { promptOf } from "./prompt.ts";

interface Target {
  id: string;
  model: LanguageModelV4;
  vendor: VendorOptions;
}

const efforts = new Set(["none", "minimal", "low", "medium", "high", "xhigh", "max"]);

/** The key under which most providers read their `providerOptions`. */
export function namespaceOf({ provider }: LanguageModelV4): string {
  return provider.replace(/\..*/, "");
}

/** Whether it is a model of OpenAI's Responses API. */
export function usesResponses({ provider }: LanguageModelV4): boolean {
  return /^(openai|azure)\.responses$/.test(provider);
}

export function callOptions(request: ModelRequest, { id, model, vendor }: Target, emit: Emit): CallOptions {
  const { output, settings } = request;
  const { effort, toolChoice: choice } = settings;
  const isV3 = (model.specificationVersion as string) === "v3";
  const takesEffort = !isV3 && efforts.has(effort ?? "");
  if (effort && !takesEffort)
    ignored(request, emit, `${model.modelId} takes no \`effort\` of ${effort} through the AI SDK.`);

  // Left to its defaults, the Responses API stores each reply, and makes every optional argument required.
  const isResponses = usesResponses(model);
  const functions = request.tools.map(({ name, description, inputSchema }) => ({
    type: "function",
    name,
    description,
    inputSchema: parametersOf(inputSchema),
    ...(isResponses && { strict: false }),
  }));
  const own = vendor.toolsFor(request).map((tool) => ({ args: {}, ...tool, type: "provider", name: namesOf(tool)[0] }));
  const tools = [...functions.filter(({ name }) => !own.some((tool) => tool.name === name)), ...own];

  // Not every service takes a format beside tools, or a schema that is not strict.
  const schema = output && tools.length === 0 ? strictForm(output, "openai") : undefined;
  const instructions = output && !schema ? withOutputInWords(request) : request.instructions;
  return {
    prompt: promptOf({ ...request, instructions }, id, isV3),
    temperature: settings.temperature,
    maxOutputTokens: settings.maxOutputTokens,
    reasoning: takesEffort ? effort : undefined,
    responseFormat: schema && { type: "json", name: "answer", schema },
    ...(tools.length > 0 && {
      tools,
      toolChoice: typeof choice === "object" ? { type: "tool", toolName: choice.name } : { type: choice ?? "auto" },
    }),
    providerOptions: namespaced(
      merge(isResponses ? { store: false } : {}, vendor.fieldsFor(request)),
      namespaceOf(model),
    ),
  } as CallOptions;
}

/** Fields may stand bare, for the model's own provider, or under a provider's key as the AI SDK's manual writes them. */
function namespaced(fields: JsonObject, namespace: string): JsonObject {
  const { [namespace]: keyed, ...bare } = fields;
  const others = Object.entries(bare).filter(([, value]) => isObject(value));
  return { ...Object.fromEntries(others), [namespace]: merge(bare, objectOf(keyed)) };
}
