/** `chat.commands()` and `chat.compact()`. */
import { untilAborted } from "@turnwise/tools/gate";
import { type CommandInfo, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { NewConversation } from "@turnwise/transcript/store";
import { cancelled } from "../errors.ts";
import type { SendOptions } from "../options.ts";
import { listOf } from "../targets.ts";
import { turnInfo } from "../turn/info.ts";
import type { Runtime } from "./runtime.ts";
import { checkSendOptions } from "./send-options.ts";
import type { Submission } from "./submit.ts";
import { sendOnce } from "./turn-handle.ts";

export type CommandsOptions = Pick<SendOptions, "model" | "actor" | "context">;
export type CompactOptions = CommandsOptions & Pick<SendOptions, "signal" | "budget">;

export async function listCommands(
  runtime: Runtime,
  conversation: NewConversation & { workdir?: string; model?: string[] },
  options: CommandsOptions,
): Promise<CommandInfo[]> {
  checkOptionNames("commands()", options, { model: true, actor: true, context: true }, "invalid-input");
  checkSendOptions(options);
  const model = listOf(options.model ?? conversation.model ?? runtime.targets.providers[0]?.id ?? []);
  const info = turnInfo(runtime, conversation, { ...options, model, signal: runtime.closing });
  const policy = runtime.policy.movedFrom(conversation.workdir && conversation.cwd);
  const { describeCommands } = await import("../turn/command-list.ts");
  return untilAborted(info.signal, describeCommands(runtime, info, policy));
}

/** Compacts the history as a turn of its own, so that it waits for other turns, is metered, and can be cancelled. */
export async function compact(
  runtime: Runtime,
  submission: Pick<Submission, "conversation" | "budget">,
  options: CompactOptions,
): Promise<void> {
  const known = { model: true, actor: true, context: true, signal: true, budget: true } as const;
  checkOptionNames("compact()", options, known, "invalid-input");
  const { status, error } = await sendOnce(runtime, { ...submission, options, compacts: true }).result;
  if (status !== "completed") throw error ? TurnwiseError.from(error) : cancelled();
}
