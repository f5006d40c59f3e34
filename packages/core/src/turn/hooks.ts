/** The plugins' hooks that a turn waits for, each run in the order of `plugins`. */
import type { Tool, ToolResult } from "@turnwise/tools";
import { outputText } from "@turnwise/tools/gate";
import type { Answer, OpenRequest, Part, Section } from "@turnwise/transcript";
import type { ContentSource, Plugin, TurnInfo } from "@turnwise/transcript/plugin";
import type { Message } from "@turnwise/transcript/provider";
import { listOf } from "../targets.ts";

type Plugins = { readonly plugins: readonly Plugin[] };

/** Whether any plugin rewrites content. */
export function screensContent({ plugins }: Plugins): boolean {
  return plugins.some(({ content }) => content);
}

export async function screen(
  { plugins }: Plugins,
  parts: Part[],
  source: ContentSource,
  turn: TurnInfo,
): Promise<Part[]> {
  let screened = parts;
  for (const plugin of plugins) screened = (await plugin.content?.(screened, source, turn)) ?? screened;
  // Copy the parts, because the log freezes them and a plugin may reuse its objects.
  return screened.map((part) => ({ ...part }));
}

export async function screenText(
  services: Plugins,
  text: string,
  source: ContentSource,
  turn: TurnInfo,
): Promise<string> {
  return text === "" ? text : textOf(await screen(services, [{ type: "text", text }], source, turn));
}

/** Screens a message that is being imported. */
export async function screenMessage(services: Plugins, message: Message, turn: TurnInfo): Promise<Message> {
  return message.role === "user"
    ? { ...message, parts: await screen(services, message.parts, "history", turn) }
    : { ...message, text: await screenText(services, message.text, "history", turn) };
}

/** Screens a value as JSON text. If the screened text is no longer valid JSON, it is returned as a string. */
export async function screenJson(
  services: Plugins,
  value: unknown,
  source: ContentSource,
  turn: TurnInfo,
): Promise<unknown> {
  if (typeof value === "string") return screenText(services, value, source, turn);
  const screened = await screenText(services, JSON.stringify(value), source, turn);
  try {
    return JSON.parse(screened);
  } catch {
    return screened;
  }
}

/** Screens what a person typed. An option that they picked is left alone, since it must still match its label. */
export async function screenAnswer(
  services: Plugins,
  answer: Answer,
  request: OpenRequest,
  turn: TurnInfo,
): Promise<Answer> {
  const offered = request.kind === "question" ? request.questions.flatMap(({ options = [] }) => options) : [];
  const typed = async (text: string): Promise<string> =>
    offered.some(({ label }) => label === text) ? text : screenText(services, text, "answer", turn);
  const { reason, answers, output } = answer;
  return {
    ...answer,
    ...(output !== undefined && { output: await screenJson(services, output, "tool-result", turn) }),
    ...(reason && { reason: await typed(reason) }),
    ...(answers && { answers: await Promise.all(answers.map((texts) => Promise.all(texts.map(typed)))) }),
  };
}

export async function screenResult(services: Plugins, result: ToolResult, turn: TurnInfo): Promise<ToolResult> {
  const text = outputText(result.output);
  const parts = await screen(services, [{ type: "text", text }, ...(result.attachments ?? [])], "tool-result", turn);
  const screened = textOf(parts);
  const attachments = parts.filter((part) => part.type !== "text");
  return {
    ...result,
    output: screened === text ? result.output : screened,
    attachments: attachments.length > 0 ? attachments : undefined,
  };
}

export async function route(
  { plugins }: Plugins,
  turn: TurnInfo,
): Promise<{ model: string[]; by: string; reason: string } | undefined> {
  for (const plugin of plugins) {
    const choice = await plugin.route?.(turn);
    if (choice) return { model: listOf(choice.model), by: plugin.name, reason: choice.reason };
  }
  return undefined;
}

export async function sectionsFor({ plugins }: Plugins, turn: TurnInfo): Promise<Section[]> {
  let sections: Section[] = [];
  for (const plugin of plugins) sections = (await plugin.sections?.(sections, turn)) ?? sections;
  return structuredClone(sections.filter(({ text }) => text.trim() !== ""));
}

export async function pluginTools({ plugins }: Plugins, tools: Tool[], turn: TurnInfo): Promise<Tool[]> {
  let offered = tools;
  for (const plugin of plugins) offered = (await plugin.tools?.(offered, turn)) ?? offered;
  return offered;
}

export async function beforeStep(
  { plugins }: Plugins,
  reference: string,
  turn: { info: TurnInfo; commit(): Promise<void> },
): Promise<void> {
  if (!plugins.some((plugin) => plugin.beforeStep)) return;
  // Commit first, so that a plugin that counts usage from the store sees the previous step.
  await turn.commit();
  for (const plugin of plugins) await plugin.beforeStep?.(reference, turn.info);
}

function textOf(parts: readonly Part[]): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}
