import type { Notice } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";

const MAX_REMEMBERED = 10_000;

/** For a fault that lasts: hooks meet it at every step, and a conversation needs to hear of it once. */
export function noticeOnce(): (turn: TurnInfo, notice: Notice) => void {
  const given = new Set<string>();
  return (turn, notice) => {
    const key = `${turn.conversationId}\0${notice.message}`;
    if (given.has(key)) return;
    if (given.size === MAX_REMEMBERED) given.clear();
    given.add(key);
    turn.notice({ level: "warning", ...notice });
  };
}
