import { Badge, Button } from "@radix-ui/themes";
import { useClient, useConversation } from "@turnwise/react";
import { resultOf, type TurnState } from "@turnwise/transcript";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Comparison } from "../../../src/workspace/api.ts";
import { useAction, useIsShifting } from "../actions.ts";
import { chatPath, formatDuration, formatUsage, joined, textOf, withoutColours } from "../format.ts";
import { Disclosure } from "../shell/controls.tsx";
import { Sheet } from "../shell/page.tsx";
import { Problem } from "../shell/problem.tsx";
import { Prose, Verbatim } from "../transcript/prose.tsx";
import { RequestCard } from "../transcript/request-card.tsx";
import { useWorkspace } from "../workspace.tsx";
import { FileDiffs } from "./file-diffs.tsx";
import { Merge } from "./merge.tsx";

/** The attempts of one comparison, side by side. */
export function Attempts({ comparison: { attempts, check } }: { comparison: Comparison }): ReactNode {
  const [first] = attempts;
  return (
    <Sheet wide>
      {first ? <Task id={first} check={check} /> : <p className="hint">This comparison has no attempts.</p>}
      <div className="attempts">
        {attempts.map((id) => (
          <Attempt key={id} id={id} />
        ))}
      </div>
    </Sheet>
  );
}

function Task({ id, check }: { id: string; check?: string }): ReactNode {
  const { state } = useConversation(id);
  return (
    <div>
      <p className="task">{textOf(state.turns[0]?.input ?? [])}</p>
      <p className="hint">
        Each works in its own copy of the folder. Merge the one to keep.{" "}
        {check && (
          <>
            The check is <code>{check}</code>.
          </>
        )}
      </p>
    </div>
  );
}

function Attempt({ id }: { id: string }): ReactNode {
  const client = useClient();
  const { nameOf } = useWorkspace();
  const { state, conversation, running, error } = useConversation(id);
  const stop = useAction(() => client.cancel(id));
  const isShifting = useIsShifting(state.requests.map(({ id }) => id));
  const turn = state.turns.at(-1);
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
        <Merge conversationId={id} disabled={running || !turn} />
      </div>
      <p className="hint">
        {turn && <Outcome turn={turn} isWaiting={state.requests.length > 0} />}{" "}
        {joined([
          model,
          startedAt && endedAt ? formatDuration(endedAt - startedAt) : undefined,
          formatUsage(state.usage),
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
