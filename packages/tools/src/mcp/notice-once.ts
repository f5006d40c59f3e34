import type { Notice } from "@turnwise/transcript";
import { BoundedCache } from "@turnwise/transcript/cache";
import type { TurnInfo } from "@turnwise/transcript/plugin";

const REMEMBERED_BYTES = 4 * 2 ** 20;

/** For a fault that lasts: hooks meet it at every step, and a conversation needs to hear of it once. */
export function noticeOnce(): (turn: TurnInfo, notice: Notice) => void {
  const given = new BoundedCache<true>(REMEMBERED_BYTES);
  return (turn, notice) => {
    const key = `${turn.conversationId}\0${notice.message}`;
    if (given.get(key)) return;
    given.set(key, true);
    turn.notice({ level: "warning", ...notice });
  };
}
