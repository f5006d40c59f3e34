/** One silent provider must not hold up a list of them. */
import { isTurnwiseError, TurnwiseError } from "./errors.ts";
import type { Provider } from "./provider.ts";

const PATIENCE_MS = 20_000;
/** How long a provider counts as hung after it was last seen to hang. */
const HUNG_FOR_MS = 60_000;
/** How long a list waits for one that counts as hung. */
const HUNG_PATIENCE_MS = 200;

type Question = "status" | "models";
type Answer<Asked extends Question> = Awaited<ReturnType<Provider[Asked]>>;

interface Hang {
  /** Only an answer to this ends it, since a hung agent may still give its version. */
  question: Question;
  error: TurnwiseError;
  until: number;
  retry?: Promise<unknown>;
}

const hangs = new WeakMap<Provider, Hang>();

/**
 * The provider's `status()` or `models()`, or `timeout` after 20 seconds. One that timed out in the last minute is not
 * waited for again: it is asked in the background, and its error stands until it answers. `fresh` waits all the same.
 */
export async function answerInTime<Asked extends Question>(
  provider: Provider,
  question: Asked,
  { fresh = false }: { fresh?: boolean } = {},
): Promise<Answer<Asked>> {
  const hang = hangs.get(provider);
  if (hang && !fresh && Date.now() < hang.until) {
    hang.retry ??= ask(provider, hang.question, { inBackground: true }).catch(() => {});
    await within(hang.retry, HUNG_PATIENCE_MS, hang.error);
    if (hangs.has(provider)) throw hang.error;
  }
  return (await ask(provider, question)) as Answer<Asked>;
}

async function ask(provider: Provider, question: Question, how?: { inBackground: true }): Promise<unknown> {
  const problem = `${provider.name ?? provider.id} did not answer in ${PATIENCE_MS / 1000} s.`;
  const late = new TurnwiseError({ code: "timeout", problem, remedy: "Check that it runs, and ask again." });
  const note = (error?: unknown): void => {
    if (isTurnwiseError(error, "timeout")) hangs.set(provider, { question, error, until: Date.now() + HUNG_FOR_MS });
    else if (hangs.get(provider)?.question === question) hangs.delete(provider);
  };
  const answer: Promise<unknown> = Promise.resolve(provider[question]());
  // Even a late answer shows that it was only slow.
  answer.then(() => note(), note);
  return within(answer, PATIENCE_MS, late, how).catch((error) => {
    note(error);
    throw error;
  });
}

/** A wait in the background keeps no process alive. */
function within<Value>(value: Promise<Value>, ms: number, error: Error, how?: { inBackground: true }): Promise<Value> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(error), ms);
    if (how?.inBackground) timer.unref();
  });
  return Promise.race([value, late]).finally(() => clearTimeout(timer));
}
