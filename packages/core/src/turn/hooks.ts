/** Every call into a plugin, and to the host's listeners. */
import type { Tool, ToolResult } from "@turnwise/tools";
import { outputText, untilAborted } from "@turnwise/tools/gate";
import {
  type Answer,
  isTurnEnd,
  messageOf,
  type Notice,
  type OpenRequest,
  type Part,
  type TurnResult,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import type { ContentSource, Plugin, TurnInfo } from "@turnwise/transcript/plugin";
import type { Runtime } from "../api/runtime.ts";
import { listOf } from "../targets.ts";
import type { ActiveTurn } from "./active-turn.ts";

export async function screen(runtime: Runtime, parts: Part[], source: ContentSource, turn: TurnInfo): Promise<Part[]> {
  let screened = parts;
  for (const plugin of runtime.plugins) screened = (await plugin.content?.(screened, source, turn)) ?? screened;
  return screened;
}

export async function screenText(
  runtime: Runtime,
  text: string,
  source: ContentSource,
  turn: TurnInfo,
): Promise<string> {
  if (text === "") return text;
  const parts = await screen(runtime, [{ type: "text", text }], source, turn);
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

/** Screens what a person typed. An option that they only picked is the asker's own text, and has to match it. */
export async function screenAnswer(
  runtime: Runtime,
  answer: Answer,
  request: OpenRequest,
  turn: TurnInfo,
): Promise<Answer> {
  const offered = request.kind === "question" ? request.questions.flatMap(({ options = [] }) => options) : [];
  const typed = async (text: string): Promise<string> =>
    offered.some(({ label }) => label === text) ? text : screenText(runtime, text, "answer", turn);
  const { reason, answers } = answer;
  return {
    ...answer,
    ...(reason && { reason: await typed(reason) }),
    ...(answers && { answers: await Promise.all(answers.map((texts) => Promise.all(texts.map(typed)))) }),
  };
}

export async function screenResult(runtime: Runtime, result: ToolResult, turn: TurnInfo): Promise<ToolResult> {
  const text = outputText(result.output);
  const parts = await screen(runtime, [{ type: "text", text }, ...(result.attachments ?? [])], "tool-result", turn);
  const screened = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  const attachments = parts.filter((part) => part.type !== "text");
  return {
    ...result,
    output: screened === text ? result.output : screened,
    attachments: attachments.length > 0 ? attachments : undefined,
  };
}

export async function route(
  runtime: Runtime,
  turn: TurnInfo,
): Promise<{ model: string[]; by: string; reason: string } | undefined> {
  for (const plugin of runtime.plugins) {
    const choice = await plugin.route?.(turn);
    if (choice) return { model: listOf(choice.model), by: plugin.name, reason: choice.reason };
  }
  return undefined;
}

export async function pluginTools(runtime: Runtime, tools: Tool[], turn: TurnInfo): Promise<Tool[]> {
  let offered = tools;
  for (const plugin of runtime.plugins) offered = (await plugin.tools?.(offered, turn)) ?? offered;
  return offered;
}

export async function beforeStep(
  runtime: Runtime,
  reference: string,
  turn: TurnInfo,
  signal = turn.signal,
): Promise<void> {
  if (!runtime.plugins.some((plugin) => plugin.beforeStep)) return;
  // A limit that is counted from the store has to see the step before.
  await runtime.engine.drivers.get(turn.conversationId)?.journal.commit();
  for (const plugin of runtime.plugins) await untilAborted(signal, plugin.beforeStep?.(reference, turn));
}

export function afterTurn(turn: ActiveTurn, result: () => TurnResult): void {
  const { runtime } = turn;
  const { conversationId, turnId } = turn.info;
  const notice = (body: Notice): void => runtime.record(conversationId, turnId, { type: "notice", ...body });
  for (const plugin of runtime.plugins.filter((candidate) => candidate.afterTurn)) {
    const info = { ...turn.info, signal: new AbortController().signal, notice };
    const run = async (): Promise<void> => plugin.afterTurn?.(result(), info);
    const done = turn.commit().then(
      () => run().catch((error) => notice(failureOf(plugin, error))),
      () => {},
    );
    const work = { conversationId, done };
    runtime.afterwork.add(work);
    runtime.inBackground(done.finally(() => runtime.afterwork.delete(work)));
  }
}

/** Tells plugins and listeners of events that the store has. Nothing that they throw reaches the turn. */
export function publish(runtime: Runtime, events: readonly TurnwiseEvent[]): void {
  const { emitter, plugins } = runtime;
  for (const event of events) {
    for (const plugin of plugins) if (plugin.event) runtime.inBackground(tell(runtime, plugin, event));
    for (const name of ["event", event.type] as const) {
      if (emitter.listenerCount(name) === 0) continue;
      for (const listener of emitter.listeners(name) as ((event: TurnwiseEvent) => unknown)[]) {
        new Promise((resolve) => resolve(listener(event))).catch((error) => runtime.report(error));
      }
    }
  }
}

async function tell(runtime: Runtime, plugin: Plugin, event: TurnwiseEvent): Promise<void> {
  try {
    await plugin.event?.(event);
  } catch (error) {
    // Once per turn, or a plugin that always throws would fail on its own notice for ever.
    if (isTurnEnd(event))
      runtime.record(event.conversationId, event.turnId, { type: "notice", ...failureOf(plugin, error) });
    throw error;
  }
}

function failureOf(plugin: Plugin, error: unknown): Notice {
  return {
    code: "plugin-failed",
    level: "warning",
    message: `The plugin "${plugin.name}" failed: ${messageOf(error)}`,
  };
}
