import { Badge, Button } from "@radix-ui/themes";
import { useClient, useConversation } from "@turnwise/react";
import { addUsage, resultOf, type TurnState } from "@turnwise/transcript";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Comparison } from "../../../src/workspace/api.ts";
import { useAction, useIsShifting } from "../actions.ts";
import { refusalOf } from "../chat/sending.ts";
import { chatPath, formatDuration, formatUsage, joined, textOf, withoutColours } from "../format.ts";
import { Disclosure } from "../shell/controls.tsx";
import { Empty, Sheet } from "../shell/page.tsx";
import { Problem } from "../shell/problem.tsx";
import { Prose, Verbatim } from "../transcript/prose.tsx";
import { RequestCard } from "../transcript/request-card.tsx";
import { useWorkspace } from "../workspace.tsx";
import { FileDiffs } from "./file-diffs.tsx";
import { Merge } from "./merge.tsx";

/** The attempts of one comparison, side by side. */
export function Attempts({ comparison, isFromCopy }: { comparison: Comparison; isFromCopy: boolean }): ReactNode {
  const { attempts, check, fromId, earlierTurns = 0 } = comparison;
  if (attempts.length === 0) return <Empty title="This comparison has no attempts" />;
  return (
    <Sheet wide>
      <div>
        <Task attempts={attempts} earlierTurns={earlierTurns} />
        <p className="hint">
          Each works in its own copy of the folder
          {fromId && (
            <>
              , and goes on from <Link href={chatPath(undefined, fromId)}>an earlier conversation</Link>
            </>
          )}
          . Merge the one to keep{isFromCopy && ", which brings that conversation’s changes along"}.{" "}
          {check && (
            <>
              The check is <code>{check}</code>.
            </>
          )}
        </p>
      </div>
      <div className="attempts">
        {attempts.map((id) => (
          <Attempt key={id} id={id} earlierTurns={earlierTurns} />
        ))}
      </div>
    </Sheet>
  );
}

/** The message, from the first attempt that did not refuse it. */
function Task({ attempts, earlierTurns }: { attempts: string[]; earlierTurns: number }): ReactNode {
  const turn = useConversation(attempts[0] as string).state.turns[earlierTurns];
  if (turn && refusalOf(turn) && attempts[1]) return <Task attempts={attempts.slice(1)} earlierTurns={earlierTurns} />;
  return <p className="task">{textOf(turn?.input ?? [])}</p>;
}

function Attempt({ id, earlierTurns }: { id: string; earlierTurns: number }): ReactNode {
  const client = useClient();
  const { nameOf } = useWorkspace();
  const { state, conversation, running, error } = useConversation(id);
  const stop = useAction(() => client.cancel(id));
  const isShifting = useIsShifting(state.requests.map(({ id }) => id));
  const turns = state.turns.slice(earlierTurns);
  const turn = turns.at(-1);
  const model = turn?.model ?? turn?.options.model?.[0];
  const name = model ? nameOf(model) : "Starting…";
  const { startedAt, endedAt, check } = turn ?? {};
  return (
    <section className="attempt" aria-label={name}>
      <div className="change-row">
        <h2>{name}</h2>
        {running && (
          <Button size="1" variant="soft" color="gray" highContrast onClick={() => stop.run()}>
            Stop
          </Button>
        )}
        <Button asChild size="1" variant="soft" color="gray" highContrast>
          <Link href={chatPath(model, id)}>Open</Link>
        </Button>
        <Merge
          conversationId={id}
          disabled={running || !turn}
          isQuiet={turn?.status !== "completed" || Boolean(check?.exitCode)}
        />
      </div>
      <p className="hint">
        {turn && <Outcome turn={turn} isWaiting={state.requests.length > 0} />}{" "}
        {joined([
          model?.includes("/") && model,
          startedAt && endedAt ? formatDuration(endedAt - startedAt) : undefined,
          formatUsage(turns.reduce((sum, { usage }) => addUsage(sum, usage), {})),
        ])}
      </p>
      <Problem error={error ?? turn?.error} />
      <div className="requests" data-shifting={isShifting}>
        {state.requests.map((request) => (
          <RequestCard key={request.id} request={request} cwd={conversation?.workdir} />
        ))}
      </div>
      {turn && endedAt !== undefined && <Prose text={resultOf(turn).text} />}
      {check?.output && (
        <Disclosure className="step" summary={<span>What the check printed</span>}>
          <Verbatim label="Output" text={withoutColours(check.output)} />
        </Disclosure>
      )}
      {turn && <FileDiffs conversationId={id} version={running ? turn.entries.length : state.cursor} />}
    </section>
  );
}

function Outcome({ turn: { status, check }, isWaiting }: { turn: TurnState; isWaiting: boolean }): ReactNode {
  const said = { queued: "Queued", running: "Working", completed: "Done", failed: "Failed", cancelled: "Stopped" };
  const checked = check && (check.exitCode === 0 ? "Check passed" : "Check failed");
  const color = status === "failed" || check?.exitCode ? "red" : check ? "green" : isWaiting ? "amber" : "gray";
  return (
    <Badge color={color} highContrast>
      {isWaiting ? "Waiting for you" : (checked ?? said[status])}
    </Badge>
  );
}
