import type { ErrorInfo } from "@turnwise/transcript";
import type { Access } from "./access.ts";
import { follow, frame, parseCursor } from "./follow.ts";
import { validated } from "./http/body.ts";
import { noLongerWanted } from "./http/errors.ts";
import type { Outlet } from "./http/sse.ts";
import { conversationId } from "./routes/schemas.ts";

interface Followed {
  id: string;
  cursor?: string;
}

/**
 * Follows each conversation on one stream. One that fails ends with an `error` frame of its own, and the others go on.
 * A slow reader holds them all back.
 */
export async function followMany(
  access: Access,
  conversations: Followed[],
  { signal, send }: Outlet,
  describe: (error: unknown) => ErrorInfo,
): Promise<void> {
  // One each, since Node warns of a signal with many listeners.
  const stops = conversations.map(() => new AbortController());
  let isStopped = false;
  function stop(): void {
    if (isStopped) return;
    isStopped = true;
    for (const each of stops) each.abort(noLongerWanted);
  }

  async function one({ id, cursor }: Followed, index: number): Promise<void> {
    try {
      // Checked here, so that one bad id does not refuse the others.
      validated(conversationId, id, "id");
      const outlet = { signal: (stops[index] as AbortController).signal, send };
      await follow(access, id, parseCursor(cursor), outlet, { conversationId: id });
      // It ends by itself only when the orchestrator closes.
      stop();
    } catch (error) {
      if (!signal.aborted) await send(frame({ type: "error", conversationId: id, error: describe(error) }));
    }
  }

  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();
  try {
    await Promise.all(conversations.map(one));
  } finally {
    signal.removeEventListener("abort", stop);
    stop();
  }
}
