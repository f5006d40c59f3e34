import type { Anthropic } from "@anthropic-ai/sdk";
import type { JsonObject } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import type { ModelRequest } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import { hasText, withOutputInWords } from "../http/history.ts";
import { lasting } from "../http/json-bytes.ts";
import { Memo } from "../http/memo.ts";
import { ignored } from "../http/notices.ts";
import { parametersOf, strictForm } from "../http/schema.ts";
import { continuesWithoutThinking, wireMessages, withoutThinking } from "./messages.ts";
import { type Traits, traitsOf } from "./traits.ts";

interface Target {
  provider: string;
  model: string;
  cache: boolean | "1h";
}

interface Thinking {
  config?: JsonObject;
  effort?: string;
  isOn: boolean;
}

const minBudget = 1_024;
const budgets: Record<string, number> = { minimal: minBudget, low: 2_048, medium: 8_192, high: 16_384 };
const wireTools = new Memo<JsonObject>();

export function messagesRequest(request: ModelRequest, target: Target, emit: Emit): JsonObject {
  const { output, settings } = request;
  const { model } = target;
  const traits = traitsOf(model);
  const warn = (message: string): void => ignored(request, emit, `${model} ${message}`);
  let messages = wireMessages(request, target.provider);
  const maxTokens = settings.maxOutputTokens ?? traits.maxOutputTokens;

  let choice = request.tools.length > 0 ? settings.toolChoice : undefined;
  const isForced = choice === "required" || typeof choice === "object";
  if (isForced && !traits.takesForcedTool) {
    warn("cannot be made to call a tool, so `toolChoice` is `auto`.");
    choice = "auto";
  }

  const thinking =
    traits.thinking === "budget"
      ? byBudget(settings.effort, maxTokens, isForced || continuesWithoutThinking(messages), warn)
      : byEffort(settings.effort, traits, warn);
  const takesTemperature = traits.takesTemperature && !thinking.isOn;
  if (settings.temperature !== undefined && !takesTemperature) warn("takes no `temperature` here.");
  let temperature = takesTemperature ? settings.temperature : undefined;
  if (temperature !== undefined && temperature > 1) {
    warn("takes no `temperature` over 1, so it is 1.");
    temperature = 1;
  }
  // With thinking off, the API refuses thinking blocks in a turn that is under way.
  if (settings.effort === "none" && !thinking.isOn) messages = messages.map(withoutThinking);

  const schema = output && traits.takesOutputFormat ? strictForm(output, "anthropic") : undefined;
  const format = schema && { type: "json_schema", schema };
  const instructions = output && !format ? withOutputInWords(request) : request.instructions;
  let system: JsonObject[] = hasText(instructions) ? [{ type: "text", text: instructions }] : [];
  let tools = request.tools.map((tool) => wireTool(tool, model));
  // One mark keeps what seldom changes; the other lets the next step read all of this one from the cache.
  if (target.cache) {
    if (system.length > 0) system = markedForCache(system, target.cache);
    else tools = markedForCache(tools, target.cache);
    const last = messages.pop();
    if (last) messages.push({ ...last, content: markedForCache(last.content, target.cache) });
  }

  return {
    model,
    stream: true,
    max_tokens: maxTokens,
    system: system.length > 0 ? system : undefined,
    tools: tools.length > 0 ? tools : undefined,
    tool_choice:
      typeof choice === "object"
        ? { type: "tool", name: choice.name }
        : choice && { type: choice === "required" ? "any" : choice },
    messages,
    thinking: thinking.config,
    output_config: format || thinking.effort ? { format, effort: thinking.effort } : undefined,
    temperature,
  } satisfies { [Field in keyof Anthropic.MessageCreateParams | "temperature"]?: unknown };
}

function byBudget(
  effort: string | undefined,
  maxTokens: number,
  isBarred: boolean,
  warn: (message: string) => void,
): Thinking {
  if (!effort || effort === "none") return { isOn: false };
  // The budget counts towards `max_tokens`, so half is kept for the answer.
  const budget = Math.max(minBudget, Math.min(budgets[effort] ?? 32_000, Math.floor(maxTokens / 2)));
  if (!isBarred && budget < maxTokens) return { isOn: true, config: { type: "enabled", budget_tokens: budget } };
  warn(`cannot think with ${isBarred ? "a forced tool" : "so low a `maxOutputTokens`"}, so \`effort\` is ignored.`);
  return { isOn: false };
}

function byEffort(effort: string | undefined, traits: Traits, warn: (message: string) => void): Thinking {
  if (!effort && traits.thinking === "adaptive") return { isOn: false };
  if (effort === "none" && traits.thinking !== "always") return { isOn: false, config: { type: "disabled" } };
  if (effort === "none") warn("always thinks, so `effort` is `low`.");
  if (effort === "minimal") warn("has no effort `minimal`, so it is `low`.");
  // Compaction, redaction and changed tools or instructions all change what the thinking was signed with.
  const block_binding = traits.bindsThinking ? { prefix_mismatch_behavior: "drop_block" } : undefined;
  return {
    isOn: true,
    config: { type: "adaptive", display: "summarized", block_binding },
    effort: effort === "none" || effort === "minimal" ? "low" : effort,
  };
}

function wireTool(tool: ToolSchema, model: string): JsonObject {
  const { name, description, inputSchema } = tool;
  // Otherwise a large input is held back until it is whole. Other makers' models may not know the field.
  const eager_input_streaming = model.includes("claude") || undefined;
  return wireTools.get(tool, [eager_input_streaming], () =>
    lasting({ name, description, input_schema: parametersOf(inputSchema), eager_input_streaming }),
  );
}

/** The mark goes on a copy of the last block. */
function markedForCache(blocks: readonly JsonObject[], cache: true | "1h"): JsonObject[] {
  const cache_control = { type: "ephemeral", ...(cache === "1h" && { ttl: cache }) };
  return blocks.map((block, index) => (index === blocks.length - 1 ? { ...block, cache_control } : block));
}
