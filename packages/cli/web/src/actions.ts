/** An action happens once, to the thing that was on screen, and says so if it fails. */
import type { ErrorInfo } from "@turnwise/transcript";
import { useLayoutEffect, useRef, useState } from "react";
import { newKey } from "./drafts.ts";
import { failureOf, sentencesOf } from "./plain-words.ts";
import { useWorkspace } from "./workspace.tsx";

export interface UserAction<Input> {
  /** Does nothing while an earlier run is under way. It never rejects. */
  run(input: Input): Promise<void>;
  busy: boolean;
  /** Set from a failure until the next run. */
  error?: ErrorInfo;
  /** Runs it again with the last input. */
  retry(): void;
  /** Forgets the failure. */
  reset(): void;
}

/**
 * Whatever a click asks of the server goes through here. A failure is shown in a toast with Retry, or with `inline`
 * wherever the caller puts `<Problem {...action} />`. `key` stays the same until a run with that input succeeds, so
 * a request that carries it is safe to repeat when only its reply was lost.
 */
export function useAction<Input = void>(
  work: (input: Input, key: string) => Promise<unknown>,
  { inline = false }: { inline?: boolean } = {},
): UserAction<Input> {
  const { tell } = useWorkspace();
  const [{ busy, error }, setProgress] = useState<{ busy: boolean; error?: ErrorInfo }>({ busy: false });
  const attempt = useRef<{ input: Input; key: string; isRunning: boolean }>(undefined);
  const latest = useRef(work);
  useLayoutEffect(() => {
    latest.current = work;
  });

  async function run(input: Input): Promise<void> {
    const last = attempt.current;
    if (last?.isRunning) return;
    const isRetry = last && JSON.stringify(last.input) === JSON.stringify(input);
    const current = { input, key: isRetry ? last.key : newKey(), isRunning: true };
    attempt.current = current;
    if (last && !inline) tell(undefined);
    setProgress({ busy: true });
    try {
      await latest.current(input, current.key);
      attempt.current = undefined;
      setProgress({ busy: false });
    } catch (thrown) {
      const error = failureOf(thrown);
      current.isRunning = false;
      // A rule or a limit would give the same key the same refusal.
      if (error.code === "blocked") current.key = newKey();
      setProgress({ busy: false, error });
      if (!inline) tell({ text: sentencesOf(error), tone: "failure", error, retry });
    }
  }

  function retry(): void {
    if (attempt.current) void run(attempt.current.input);
  }

  return { run, busy, error, retry, reset: () => setProgress({ busy }) };
}

/**
 * By a double click's second half, or a held key's repeat, another control may have taken the first one's place.
 * Neither counts, except on a control that only switches something on and off.
 */
export function ignoreRepeats(): void {
  function ignore(event: Event, controls: string): void {
    if (!(event.target as Element).closest?.(controls)) return;
    event.preventDefault();
    event.stopPropagation();
  }
  const acts = ':is(button, a, [role="menuitem"]):not([aria-pressed], [aria-expanded], [data-repeats])';
  addEventListener("click", (event) => event.detail > 1 && ignore(event, acts), true);
  addEventListener(
    "keydown",
    (event) => event.repeat && event.key === "Enter" && ignore(event, `${acts}, input`),
    true,
  );
}

const SETTLE_MS = 600;

/** True for a moment after an item has left the list or moved in it, when a click would be meant for what was there. */
export function useIsShifting(ids: string[]): boolean {
  const order = ids.map((id) => `${id}\n`).join("");
  const [seen, setSeen] = useState({ order, shifts: 0 });
  const [settled, setSettled] = useState(0);
  if (order !== seen.order) setSeen({ order, shifts: seen.shifts + Number(!order.startsWith(seen.order)) });
  useLayoutEffect(() => {
    const timer = setTimeout(setSettled, SETTLE_MS, seen.shifts);
    return () => clearTimeout(timer);
  }, [seen.shifts]);
  return settled !== seen.shifts;
}
