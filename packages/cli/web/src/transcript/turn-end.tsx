import { Button, Spinner } from "@radix-ui/themes";
import { useClient } from "@turnwise/react";
import { resultOf, type TurnState } from "@turnwise/transcript";
import { BookOpen, Clock, RefreshCw } from "lucide-react";
import { memo, type ReactNode } from "react";
import { useAction } from "../actions.ts";
import { refusalOf } from "../chat/sending.ts";
import { counted, formatDuration, formatMoment, formatUsage, joined } from "../format.ts";
import { explain } from "../plain-words.ts";
import { Action, CopyAction, Disclosure, Elapsed } from "../shell/controls.tsx";
import { Problem } from "../shell/problem.tsx";
import { useWorkspace } from "../workspace.tsx";
import { FileCard } from "./attachment.tsx";
import { useChat } from "./context.ts";
import { Plan } from "./plan.tsx";
import { writtenIn } from "./written.ts";

const CUT_SHORT: Record<string, string> = {
  "step-limit": "It reached the step limit.",
  length: "It reached the model’s limit on length.",
  refusal: "It was stopped by a refusal or a content filter.",
};

interface TurnEndProps {
  turn: TurnState;
  isLast: boolean;
  isWaiting: boolean;
}

/** What a turn has to show beside its entries: its plan, files and sources, and how it stands or ended. */
export const TurnEnd = memo(function TurnEnd({ turn, isLast, isWaiting }: TurnEndProps): ReactNode {
  const { id, cwd, resend, goOn } = useChat();
  const client = useClient();
  const { nameOf } = useWorkspace();
  const { status, startedAt, endedAt, waitsUntil, error, model, reason = "done" } = turn;
  const name = model ? nameOf(model) : "It";
  const files = writtenIn(turn.entries, cwd);
  const note = status === "cancelled" ? (turn.timedOut ? "Its time ran out." : "Stopped.") : CUT_SHORT[reason];
  const isInterrupted = error?.code === "interrupted";
  const canContinue = isLast && (reason === "step-limit" || reason === "length" || isInterrupted);
  // A spent budget would refuse the retry too.
  const canRetry = isLast && !isInterrupted && error?.code !== "over-budget";
  const next = useAction(() => goOn(turn));
  const isOutOfQuota = isLast && (error?.code === "quota-exceeded" || error?.code === "rate-limited");
  const wait = useAction(() => goOn(turn, { waitForQuota: true }));
  const regenerate = useAction((_, key) => resend(turn, key));
  const cancel = useAction(() => client.cancel(id, turn.id));
  const refusal = refusalOf(turn);
  if (refusal) return <p className="notice">A message was not sent. {explain(refusal).problem}</p>;
  const answer = endedAt === undefined ? "" : resultOf(turn).text;
  return (
    <div className="turn-end">
      {turn.plan && <Plan entries={turn.plan} />}
      {files.length > 0 && (
        <div className="chips">
          {files.map((file) => (
            <FileCard key={file.path} file={file} turnId={turn.id} />
          ))}
        </div>
      )}
      <Sources turn={turn} answer={answer} />
      <Problem error={error} retry={canRetry ? next.run : undefined}>
        {isOutOfQuota && !turn.options.waitForQuota && (
          <Button size="1" variant="soft" color="gray" highContrast loading={wait.busy} onClick={() => wait.run()}>
            Go on when it resets
          </Button>
        )}
      </Problem>
      {isOutOfQuota && turn.options.waitForQuota && <p className="notice">There is no known reset to wait for.</p>}
      {(note || canContinue) && (
        <div className="notice centered">
          {note}
          {canContinue && (
            <Button variant="soft" loading={next.busy} onClick={() => next.run()}>
              Continue
            </Button>
          )}
        </div>
      )}
      {waitsUntil !== undefined && endedAt === undefined && (
        <div className="notice centered">
          <Clock />
          {startedAt === undefined ? "It starts at" : `${name} has reached its usage limit. This turn goes on at`}{" "}
          {formatMoment(waitsUntil)}.
          <Button size="1" variant="soft" color="gray" highContrast onClick={() => cancel.run()}>
            Cancel
          </Button>
        </div>
      )}
      {endedAt === undefined ? (
        !isWaiting &&
        waitsUntil === undefined && (
          <div className="turn-facts">
            <Spinner size="2" />
            <span>{status === "queued" ? "Queued" : `${name} is working`}</span>
            {startedAt !== undefined && <Elapsed since={startedAt} />}
          </div>
        )
      ) : (
        <div className="turn-facts">
          {answer && <CopyAction label="Copy answer" text={() => answer} />}
          {!turn.origin && turn.input.length > 0 && (
            <Action label="Regenerate" loading={regenerate.busy} onClick={() => regenerate.run()}>
              <RefreshCw />
            </Action>
          )}
          <span title={model}>
            {joined([
              model && nameOf(model),
              turn.options.readOnly ? "Read-only" : turn.options.auto && "Auto",
              startedAt !== undefined && endedAt - startedAt >= 1000 && formatDuration(endedAt - startedAt),
              formatUsage(turn.usage),
            ])}
          </span>
        </div>
      )}
    </div>
  );
});

/** What the model was given to quote or found with its vendor's tools, with those that its answer cites first. */
function Sources({ turn, answer }: { turn: TurnState; answer: string }): ReactNode {
  const found = (turn.sources ?? []).map((source, index) => ({ ...source, id: String(index + 1) }));
  const given = turn.entries.flatMap((entry) =>
    entry.type === "marker" && entry.event.type === "context.added"
      ? entry.event.sections.flatMap((section) => section.sources ?? [])
      : [],
  );
  const sources = [...found, ...given];
  if (sources.length === 0) return null;
  const cited = [...found, ...given.filter(({ id }) => answer.includes(id))];
  const summary = (
    <>
      <BookOpen />{" "}
      <span>{joined([counted(sources.length, "source"), cited.length > 0 && `${cited.length} cited`])}</span>
    </>
  );
  return (
    <Disclosure className="step" summary={summary} suggestOpen={cited.length > 0}>
      <ul className="sources">
        {[...new Set([...cited, ...sources])].map(({ id, title, location }) => (
          <li key={id + title}>
            <code>[{id}]</code> {title} <span className="hint">{location}</span>
          </li>
        ))}
      </ul>
    </Disclosure>
  );
}
