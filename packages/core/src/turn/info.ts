import type { TurnOptions } from "@turnwise/transcript";
import type { Folder } from "@turnwise/transcript/files";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import type { NewConversation } from "@turnwise/transcript/store";
import type { Services } from "./services.ts";

const DEFAULT_MAX_STEPS = 50;

/** Where a conversation works: in its own folder if it is isolated, and otherwise in its project's. */
export function folderOf({ id, cwd = process.cwd(), workdir }: NewConversation & { workdir?: string }): Folder {
  return { conversationId: id, path: workdir ?? cwd };
}

/** What plugins and tools are told of a turn. Without a `turnId`, there is no turn, and notices are dropped. */
export function turnInfo(
  { options, policy }: Services,
  conversation: NewConversation & { workdir?: string },
  turn: Pick<TurnOptions, "model" | "maxSteps" | "actor"> &
    Pick<TurnInfo, "signal"> &
    Partial<Pick<TurnInfo, "turnId" | "input" | "context" | "notice">>,
): TurnInfo {
  const { id: conversationId, owner, metadata = {} } = conversation;
  const cwd = folderOf(conversation).path;
  const { turnId = "", input = [], model = [], actor, context, signal, notice = (): void => {} } = turn;
  const maxSteps = turn.maxSteps ?? options.maxSteps ?? DEFAULT_MAX_STEPS;
  const call = { conversationId, turnId, cwd, owner, actor, context };
  const isReadDenied = (path: string): Promise<boolean> =>
    policy.movedFrom(conversation.workdir && conversation.cwd).deniesRead(path, call);
  return { ...call, metadata, input, model, maxSteps, signal, notice, isReadDenied };
}
