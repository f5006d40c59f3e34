import { IconButton } from "@radix-ui/themes";
import type { ConversationState } from "@turnwise/transcript";
import { ArrowDown } from "lucide-react";
import { type MouseEvent, type ReactNode, useLayoutEffect, useMemo, useRef, useState } from "react";
import { Virtualizer } from "virtua";
import type { Standing } from "../../../src/workspace/api.ts";
import { useIsShifting } from "../actions.ts";
import { refusalOf } from "../chat/sending.ts";
import { useChat } from "./context.ts";
import { EntryView } from "./entry.tsx";
import { RequestCard } from "./request-card.tsx";
import { rowsOf } from "./rows.ts";
import { Terminal } from "./terminal.tsx";
import { TurnEnd } from "./turn-end.tsx";
import { Bubble, TurnInput, VersionsWithoutMessage } from "./user-message.tsx";

const NEAR_END_PIXELS = 48;

interface TranscriptProps {
  state: ConversationState;
  steering?: Standing["steering"];
}

/** Only the rows in view are in the document. It follows the end until the user scrolls up. */
export function Transcript({ state, steering = [] }: TranscriptProps): ReactNode {
  const { cwd } = useChat();
  const rows = useMemo(() => state.turns.flatMap(rowsOf), [state.turns]);
  const scroller = useRef<HTMLDivElement>(null);
  const column = useRef<HTMLDivElement>(null);
  const position = useRef({ following: true, top: 0 });
  const [isAway, setAway] = useState(false);
  const last = state.turns.at(-1);
  const lastToRun = state.turns.findLast((turn) => turn.waitsUntil === undefined && !refusalOf(turn));
  // A turn that already has a continuation, which waits for a quota, cannot be given another.
  const isContinued = last !== lastToRun && last?.origin === "continue";
  const isShifting = useIsShifting(state.requests.map(({ id }) => id));

  // Whoever sends a message wants to see the answer.
  // biome-ignore lint/correctness/useExhaustiveDependencies: it runs again for each new turn
  useLayoutEffect(() => {
    const element = scroller.current as HTMLDivElement;
    position.current.following = true;
    const observer = new ResizeObserver(() => (position.current.following ? toEnd() : onScroll()));
    for (const each of [element, ...element.children]) observer.observe(each);
    return () => observer.disconnect();
  }, [last?.id]);

  // When rows turn out shorter than it guessed, the list changes its height and scrolls up in one go. The scroll event
  // comes a frame later, and must not be taken for the user's.
  useLayoutEffect(() => {
    const observer = new MutationObserver(() => {
      position.current.top = scroller.current?.scrollTop ?? 0;
    });
    observer.observe(column.current?.firstElementChild as Element, { attributeFilter: ["style"] });
    return () => observer.disconnect();
  }, []);

  function toEnd(): void {
    const element = scroller.current as HTMLDivElement;
    element.scrollTop = element.scrollHeight;
    position.current = { following: true, top: element.scrollTop };
  }

  /** What the user opens must not be scrolled away as it grows. */
  function holdStill({ target }: MouseEvent): void {
    if ((target as Element).closest('.row [aria-expanded="false"]')) position.current.following = false;
  }

  function onScroll(): void {
    const { scrollTop: top, scrollHeight, clientHeight } = scroller.current as HTMLDivElement;
    const gap = scrollHeight - top - clientHeight;
    const movedUp = top < position.current.top && gap > 1;
    position.current = { top, following: !movedUp && (position.current.following || gap < NEAR_END_PIXELS) };
    setAway(!position.current.following && gap > NEAR_END_PIXELS);
  }

  return (
    <div className="transcript">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <section className="scroller" ref={scroller} onScroll={onScroll} tabIndex={0} aria-label="Transcript">
        <div className="column" ref={column} onClickCapture={holdStill}>
          <Virtualizer scrollRef={scroller} data={rows}>
            {(row) => (
              <div className="row" key={row.key}>
                {row.type === "input" && (
                  <TurnInput turn={row.turn} afterTurnId={state.turns[state.turns.indexOf(row.turn) - 1]?.id ?? null} />
                )}
                {row.type === "entry" && <EntryView entry={row.entry} />}
                {row.type === "end" && (
                  <TurnEnd
                    turn={row.turn}
                    isLast={row.turn === lastToRun && !isContinued}
                    isWaiting={state.requests.some(({ turnId }) => turnId === row.turn.id)}
                  />
                )}
              </div>
            )}
          </Virtualizer>
          <VersionsWithoutMessage afterTurnId={state.turns.findLast((turn) => !refusalOf(turn))?.id ?? null} />
          {lastToRun?.model && lastToRun.endedAt !== undefined && <Terminal model={lastToRun.model} />}
          {steering.map(({ id, input }) => (
            <Bubble key={id} parts={input} footer="Waiting for its next step" />
          ))}
          <div className="requests" aria-live="polite" data-shifting={isShifting}>
            {state.requests.map((request) => (
              <RequestCard key={request.id} request={request} cwd={cwd} />
            ))}
          </div>
        </div>
      </section>
      {isAway && (
        <IconButton
          className="to-end"
          variant="surface"
          color="gray"
          radius="full"
          aria-label="Go to the end"
          onClick={toEnd}
        >
          <ArrowDown />
        </IconButton>
      )}
    </div>
  );
}
