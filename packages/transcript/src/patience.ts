/** One silent provider must not hold up a list of them. */
import { isTurnwiseError, TurnwiseError } from "./errors.ts";
import type { Asking, Probe, Provider } from "./provider.ts";

const PATIENCE_MS = 20_000;
/** How long a provider counts as hung after it was last seen to hang. */
const HUNG_FOR_MS = 60_000;
/** How long a list waits for one that counts as hung. */
const HUNG_PATIENCE_MS = 200;
/** How often a list looks for probes that stall. */
const LOOK_MS = 50;

type Question = "status" | "models";
type Answer<Asked extends Question> = Awaited<ReturnType<Provider[Asked]>>;

interface Hang {
  /** Only an answer to this ends it, since a hung agent may still give its version. */
  question: Question;
  error: TurnwiseError;
  until: number;
  retry?: Promise<unknown>;
}

interface Watch {
  probes: Set<Probe>;
  /** The work of each list, until it settles. */
  underWay: Set<Promise<unknown>>;
  /** The work that its list has stopped waiting for. */
  abandoned: Set<Promise<unknown>>;
  /** It has answered after a stall, and has not hung since. */
  pauses?: boolean;
  /** The ending of the last probe that hung. */
  hung?: TurnwiseError;
  isClosing?: boolean;
}

const hangs = new WeakMap<Provider, Hang>();
const watches = new WeakMap<Provider, Watch>();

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

/**
 * One provider's part of a list: what `work` gives, or what `pending` gives as soon as all the agent's probes stall.
 * The work then goes on. If the agent answers after all, it only pauses as it starts, and later lists wait for it.
 */
export async function unlessStalled<Value>(
  provider: Provider,
  work: (asking: Asking) => Promise<Value>,
  pending: (status: { available: false; pending: true; detail: string }) => Value,
): Promise<Value> {
  const watch = watchOf(provider);
  if (watch.pauses || watch.abandoned.size === 0) {
    const answer = work(askingFor(watch));
    const settled = Promise.allSettled([answer]).then(() => {
      watch.underWay.delete(settled);
      if (watch.abandoned.delete(settled)) watch.pauses = !hangs.has(provider) && !watch.isClosing;
    });
    watch.underWay.add(settled);
    if (watch.pauses || !(await stallsBefore(answer, watch.probes)) || !watch.underWay.has(settled)) return answer;
    watch.abandoned.add(settled);
  }
  const problem = `${provider.name ?? provider.id} has not answered yet, and is doing no work.`;
  return pending({ available: false, pending: true, detail: `${problem} Check that it starts in a terminal.` });
}

/** Closes the provider, and ends the programs that it started for lists which it has not answered yet. */
export async function closeProvider(provider: Provider): Promise<void> {
  const watch = watches.get(provider);
  // Without a probe there is nothing to end, and a slow service must not hold up closing.
  const hasProbes = watch && watch.probes.size + watch.abandoned.size > 0;
  if (hasProbes && (watch.underWay.size > 0 || hangs.has(provider))) {
    watch.isClosing = true;
    await Promise.all([...[...watch.probes].map((probe) => probe.endAsHung()), ...watch.underWay]);
    watch.isClosing = false;
  }
  await provider.close?.();
}

function watchOf(provider: Provider): Watch {
  const watch = watches.get(provider) ?? { probes: new Set(), underWay: new Set(), abandoned: new Set() };
  watches.set(provider, watch);
  return watch;
}

function askingFor(watch: Watch): Asking {
  return {
    onProbe(probe) {
      watch.probes.add(probe);
      void probe.exited.then((ending) => {
        watch.probes.delete(probe);
        if (ending.code === "timeout") watch.hung = ending;
      });
      if (watch.isClosing) void probe.endAsHung();
    },
  };
}

/** All must stall, since one probe may be idle while the answer comes from another. */
async function stallsBefore(answer: Promise<unknown>, probes: Set<Probe>): Promise<boolean> {
  const settled = Promise.allSettled([answer]);
  while (!(await within(settled, LOOK_MS).catch(() => false))) {
    const seen = new Set(probes);
    const looks = Promise.all([...seen].map((probe) => probe.stalls()));
    const stalls = await Promise.race([settled.then(() => [false]), looks]);
    if (seen.size > 0 && stalls.every(Boolean) && [...probes].every((probe) => seen.has(probe))) return true;
  }
  return false;
}

async function ask(provider: Provider, question: Question, how?: { inBackground: true }): Promise<unknown> {
  const problem = `${provider.name ?? provider.id} did not answer in ${PATIENCE_MS / 1000} s.`;
  const late = new TurnwiseError({ code: "timeout", problem, remedy: "Check that it runs, and ask again." });
  const watch = watchOf(provider);
  const note = (error?: unknown): void => {
    // A probe that closing has ended may have been healthy.
    if (isTurnwiseError(error, "timeout") && !watch.isClosing) {
      hangs.set(provider, { question, error, until: Date.now() + HUNG_FOR_MS });
      watch.pauses = false;
    } else if (hangs.get(provider)?.question === question) hangs.delete(provider);
  };
  const answer: Promise<unknown> = Promise.resolve(provider[question](askingFor(watch)));
  // `status()` does not throw for a program that hung, but gives the error's words.
  const hangIn = (value: unknown): unknown => (Object(value).detail === watch.hung?.message ? watch.hung : undefined);
  // Even a late answer shows that it was only slow.
  answer.then((value) => note(hangIn(value)), note);
  return within(answer, PATIENCE_MS, late, how).catch((error) => {
    note(error);
    throw error;
  });
}

/** A wait in the background keeps no process alive. */
function within<Value>(value: Promise<Value>, ms: number, error?: Error, how?: { inBackground: true }): Promise<Value> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(error), ms);
    if (how?.inBackground) timer.unref();
  });
  return Promise.race([value, late]).finally(() => clearTimeout(timer));
}
