import { type CompletionReason, isTurnwiseError, TurnwiseError, type Usage } from "@turnwise/transcript";
import { type Given, guesses, isRefusal, type Piece } from "../context/refusals.ts";
import type { Attempt } from "./attempt.ts";
import { mayStep } from "./run.ts";

type Ending = { reason?: CompletionReason; usage?: Usage };

/** A model's step or an agent's prompt. */
interface Request<Result> {
  /** Sends the request without the `leftOut` parts of the history. The first try has no `leftOut`. */
  send(leftOut?: Piece[]): Promise<Result>;
  /** Makes the same request, but nothing that comes of it is shown or run. */
  probe(leftOut: Piece[], options: { retry: boolean }): Promise<Ending>;
  /** Whether the request can be made again. */
  canRepeat(): boolean;
  /** Whether the reply showed any text. */
  hasShownText(): boolean;
}

export function givenTo({ run: { history }, target, room }: Attempt): Given {
  const { messages, seqs } = room.read();
  return { messages, seqs, refused: history.refused.get(target.reference) };
}

/**
 * Sends a request. If the service refuses some part of the history, finds that part and sends the request again without
 * it. Later requests to that model leave it out too.
 */
export async function sendPastRefusals<Result extends Ending>(
  attempt: Attempt,
  request: Request<Result>,
): Promise<Result> {
  let result: Result;
  try {
    result = await request.send();
  } catch (error) {
    if (!isTurnwiseError(error) || !request.canRepeat()) throw error;
    return search(attempt, request, error, () => Promise.reject(error));
  }
  if (!isFiltered(result, request)) return result;
  const filtered = new TurnwiseError({ code: "bad-response", problem: "Its filter stopped the reply.", remedy: "" });
  let mended: Result | undefined;
  try {
    mended = await search(attempt, request, filtered, async () => result);
    return mended;
  } finally {
    if (mended !== result) logUsage(attempt, result);
  }
}

/** Some filters answer with an empty reply, not with an error. */
function isFiltered({ reason }: Ending, request: Request<Ending>): boolean {
  return reason === "refusal" && request.canRepeat() && !request.hasShownText();
}

async function search<Result extends Ending>(
  attempt: Attempt,
  request: Request<Result>,
  error: TurnwiseError,
  giveUp: () => Promise<Result>,
): Promise<Result> {
  const { run, target } = attempt;
  let probes = 0;
  let hasAsked = false;
  const mayAsk = (): Promise<void> => {
    hasAsked = true;
    return mayStep(run, target);
  };
  const unlessRefused = (again: unknown): undefined => {
    if (!isTurnwiseError(again) || !isRefusal(again, error) || !request.canRepeat()) throw again;
  };
  let probeFailure: unknown;
  const accepts = async (leftOut: Piece[]): Promise<boolean> => {
    await mayAsk();
    // The first probe is not retried. If it fails, the cause is usually not the history at all.
    const ending = await request.probe(leftOut, { retry: probes++ > 0 }).catch((again: unknown) => {
      probeFailure = again;
      return unlessRefused(again);
    });
    logUsage(attempt, ending);
    return ending !== undefined && ending.reason !== "refusal";
  };
  const tries = guesses(error, givenTo(attempt), accepts);
  for (;;) {
    const { value: leftOut } = await tries.next().catch((thrown: unknown) => {
      // A probe that fails for another reason tells us nothing, so give up and report the original error.
      if (thrown !== probeFailure) throw thrown;
      return { value: undefined };
    });
    // Rethrow through `attempt.call`, because failover acts only on the latest error that was recorded there.
    if (!leftOut) return hasAsked ? attempt.call(giveUp) : giveUp();
    await mayAsk();
    const result = await request.send(leftOut).catch(unlessRefused);
    if (result && !isFiltered(result, request)) {
      if (leftOut.length > 0) logRefused(attempt, leftOut, error);
      return result;
    }
    logUsage(attempt, result);
  }
}

/** Logs the cost of a request whose reply is not used. */
function logUsage({ run, target }: Attempt, ending: Ending | undefined): void {
  if (ending?.usage) run.turn.logUsage(target.reference, { ...ending.usage });
}

function logRefused(
  { run: { scope, turn }, target: { reference } }: Attempt,
  pieces: Piece[],
  error: TurnwiseError,
): void {
  const names = [...new Set(pieces.map(({ name }) => name))].join(", ");
  const why = error.message.slice(0, -error.remedy.length - 1);
  scope.write({ type: "context.refused", model: reference, parts: pieces.map(({ key }) => key) });
  scope.notice({
    code: pieces.every(({ kind }) => kind === "attachment" || kind === "attached-text")
      ? "media-unsupported"
      : "history-refused",
    level: "warning",
    message: turn.mask.value(`${reference} refused ${names}, which it is no longer sent. ${why}`),
  });
}
