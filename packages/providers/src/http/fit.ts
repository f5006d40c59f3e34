import type { Part } from "@turnwise/transcript";
import type { Message, ModelInfo, ModelRequest } from "@turnwise/transcript/provider";
import { fitEffort } from "../effort.ts";
import type { Emit } from "./answer.ts";
import { knownModel } from "./catalog.ts";
import { defined } from "./json.ts";
import { ignored } from "./notices.ts";

interface Target {
  /** Its name in the catalog. */
  vendor: string | undefined;
  model: string;
}

/** For the other vendors, the catalog may give a cautious default in place of the limit. */
const hasExactOutputLimits = /^(anthropic|openai|google)$/;

/** For models that the catalog lacks, by vendor and name. OpenAI's are those that it has dropped for their age. */
const unlistedEfforts: [RegExp, string[]][] = [
  [/^google\//, ["none", "minimal", "low", "medium", "high"]],
  [/^openai\/(ft:)?gpt-5-pro/, ["high"]],
  [/^openai\/(ft:)?gpt-5(-mini|-nano)?(-20|:|$)/, ["minimal", "low", "medium", "high"]],
  [/^openai\/(ft:)?(gpt-5\.1-codex-max|gpt-5\.2-codex)/, ["low", "medium", "high", "xhigh"]],
  [/^openai\/(ft:)?(o\d|codex-mini|gpt-5(\.1)?-codex)/, ["low", "medium", "high"]],
];

/** The request with the effort and output limit that its model takes, by the catalog. Each change gets a notice. */
export async function fitToModel(request: ModelRequest, { vendor, model }: Target, emit: Emit): Promise<ModelRequest> {
  let { effort, maxOutputTokens } = request.settings;
  if (effort === undefined && maxOutputTokens === undefined) return request;
  const known = await knownModel(vendor, model);
  const warn = (message: string): void => ignored(request, emit, `${model} ${message}`);
  const efforts = known ? known.efforts : unlistedEfforts.find(([name]) => name.test(`${vendor}/${model}`))?.[1];
  if (efforts) effort = fitEffort(effort, efforts, warn);
  if (known && hasExactOutputLimits.test(vendor ?? "") && (maxOutputTokens ?? 0) > known.maxOutputTokens) {
    maxOutputTokens = known.maxOutputTokens;
    warn(`writes at most ${maxOutputTokens} tokens, so \`maxOutputTokens\` is that.`);
  }
  return { ...request, settings: { ...request.settings, effort, maxOutputTokens } };
}

/** For a model that cannot see: a note stands in for each image, and a notice tells of new ones. */
export function withoutImages(request: ModelRequest, model: string, emit: Emit): ModelRequest {
  const isImage = ({ type }: Part): boolean => type === "image";
  const note = (part: Part): Part =>
    part.type === "image"
      ? { type: "text", text: `[${part.name ?? "An image"} was left out: this model cannot see.]` }
      : part;
  const messages = request.messages.map((message): Message => {
    if (message.role === "user" && message.parts.some(isImage)) return { ...message, parts: message.parts.map(note) };
    if (message.role !== "tool" || !message.attachments?.some(isImage)) return message;
    const text = `${message.text}\n[An image was left out: this model cannot see.]`;
    return { ...message, text, attachments: message.attachments.filter((part) => !isImage(part)) };
  });
  const firstNew = messages.findLastIndex(({ role }) => role === "assistant") + 1;
  if (messages.some((message, index) => index >= firstNew && message !== request.messages[index])) {
    const message = `${model} cannot see, so images were left out.`;
    emit({ type: "notice", code: "media-unsupported", level: "warning", message });
  }
  return { ...request, messages };
}

/** Adds the efforts and windows that a service's own list leaves out. */
export function withCatalogFacts(vendor: string | undefined, models: ModelInfo[]): Promise<ModelInfo[]> {
  return Promise.all(
    models.map(async (model) => {
      const { contextTokens, efforts } = (await knownModel(vendor, model.id)) ?? {};
      return { ...defined({ contextTokens, efforts: efforts?.length ? efforts : undefined }), ...model };
    }),
  );
}
