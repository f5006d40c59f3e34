import type { ErrorInfo } from "@turnwise/transcript";
import type { Access } from "./access.ts";
import { follow, frame, parseCursor } from "./follow.ts";
import { validated } from "./http/body.ts";
import { conversationId } from "./routes/schemas.ts";

interface Followed {
  id: string;
  cursor?: string;
}

/**
 * Follows each conversation, and interleaves their frames. One that fails ends with an `error` frame of its own, and
 * the others go on. Each has at most one frame waiting, so a slow reader holds them all back.
 */
export async function* followMany(
  access: Access,
  conversations: Followed[],
  signal: AbortSignal,
  describe: (error: unknown) => ErrorInfo,
): AsyncGenerator<string> {
  // One each, since Node warns of a signal with many listeners.
  const stops = conversations.map(() => new AbortController());
  const stop = (): void => {
    for (const each of stops) each.abort();
  };

  async function* one({ id, cursor }: Followed, index: number): AsyncGenerator<string> {
    try {
      // Checked here, so that one bad id does not refuse the others.
      validated(conversationId, id, "id");
      yield* follow(access, id, parseCursor(cursor), (stops[index] as AbortController).signal, { conversationId: id });
      // It ends by itself only when the orchestrator closes.
      stop();
    } catch (error) {
      yield frame({ type: "error", conversationId: id, error: describe(error) });
    }
  }

  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();
  try {
    yield* interleaved(conversations.map(one));
  } finally {
    signal.removeEventListener("abort", stop);
    stop();
  }
}

/** The sources must not throw. */
async function* interleaved(sources: AsyncGenerator<string>[]): AsyncGenerator<string> {
  const ready: [AsyncGenerator<string>, IteratorResult<string>][] = [];
  let wake = (): void => {};
  const pull = async (source: AsyncGenerator<string>): Promise<void> => {
    ready.push([source, await source.next()]);
    wake();
  };
  sources.forEach(pull);
  try {
    for (let open = sources.length; open > 0; ) {
      if (ready.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      for (const [source, { done, value }] of ready.splice(0)) {
        if (done) open--;
        else {
          yield value;
          void pull(source);
        }
      }
    }
  } finally {
    for (const source of sources) void source.return(undefined);
  }
}
