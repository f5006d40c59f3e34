import { untilAborted } from "@turnwise/tools/gate";
import { type ErrorInfo, isTurnwiseError, type Part } from "@turnwise/transcript";
import type { Message, Provider } from "@turnwise/transcript/provider";
import { MediaAdapter } from "../context/media.ts";
import { withoutRefused } from "../context/refusals.ts";
import type { Summarizer } from "../context/summary.ts";
import { loadBlobs } from "../log/blobs.ts";
import type { Target } from "../targets.ts";
import type { Run } from "./run.ts";
import { chatOnce } from "./stateless.ts";

/**
 * Chooses the model that writes summaries: the `summarizer` option, or else the target itself. If the target is an
 * agent, it borrows the model that it takes over `from`, or another model in the turn's list.
 */
export function summarizerFor(
  run: Run,
  target: Target,
  { from, error, onFailure }: { from?: string; error?: ErrorInfo; onFailure(error: unknown): void },
): Summarizer | undefined {
  const { turn, history, signal, targets, progress } = run;
  const { services } = turn;
  const { summarizer } = services.options;
  // Skip models that have failed in this run.
  const failed = error ? [...progress.failed, from] : progress.failed;
  const writer = summarizer
    ? services.targets.get(summarizer)
    : [target, services.targets.find(from ?? ""), ...targets].find(
        (each) => each?.provider.kind === "model" && !failed.includes(each.reference),
      );
  if (writer?.provider.kind !== "model") return undefined;
  const { provider, model, reference } = writer;
  const isBorrowed = !summarizer && writer !== target;
  return {
    window: async () => (writer === target ? undefined : untilAborted(signal, provider.contextTokens?.(model))),
    asText(messages, seqs) {
      // Leave out the parts that either model has refused. The writer would refuse them again, and the target might
      // refuse a summary that repeats them.
      const keys = [writer, target].flatMap((each) => [...(history.refused.get(each.reference) ?? [])]);
      return asText(
        run,
        provider,
        withoutRefused({ messages, seqs, refused: keys.length > 0 ? new Set(keys) : undefined }),
      );
    },
    ask: (prompt, options) =>
      turn
        .hold(() => chatOnce(services, reference, prompt, { ...options, signal, turn, onFailure }))
        .catch((error: unknown) => {
          signal.throwIfAborted();
          if (!isTurnwiseError(error) || error.code === "context-overflow") throw error;
          if (/-refused$|^bad-request$/.test(error.code)) return { text: "", reason: "refusal" } as const;
          if (isBorrowed) return undefined;
          throw error;
        }),
    onRefused(count) {
      const what = count === 1 ? "one message" : `${count} messages`;
      const message = `${reference} refused ${what}, which the summary leaves out.`;
      run.scope.notice({ code: "history-refused", level: "warning", message });
    },
  };
}

/** The messages as the provider would get them if it took only text. */
export function asText({ turn, signal }: Run, provider: Provider, messages: readonly Message[]): Promise<Message[]> {
  const capabilities = { ...provider.capabilities, images: false, files: false };
  const load = (parts: readonly Part[]): Promise<Part[]> =>
    loadBlobs(turn.services.store, turn.info.conversationId, parts);
  return new MediaAdapter({ ...provider, capabilities } as Provider, load, undefined, signal).adapt(messages);
}
