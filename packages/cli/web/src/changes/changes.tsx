import { Button } from "@radix-ui/themes";
import { type ConversationSummary, useClient, useResource } from "@turnwise/react";
import type { TurnState } from "@turnwise/transcript";
import { Redo2, Undo2, X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import type { FileStep } from "../../../src/workspace/api.ts";
import { useAction } from "../actions.ts";
import { baseName, counted, subjectOf, textOf, within } from "../format.ts";
import { Action, closeOnEscape, Disclosure } from "../shell/controls.tsx";
import { Empty } from "../shell/page.tsx";
import { Loaded } from "../shell/problem.tsx";
import { useWorkspace } from "../workspace.tsx";
import { FileDiffs } from "./file-diffs.tsx";
import { describeConflicts, Merge } from "./merge.tsx";

/** A turn, or one of its actions. */
interface Target {
  turnId?: string;
  activityId?: string;
}

interface ChangesProps {
  conversation: ConversationSummary;
  turns: TurnState[];
  running: boolean;
  onClose(): void;
}

/** What each turn and action did to the files, latest first, with Undo and Redo. */
export function Changes({ conversation: { id, cwd = "", workdir }, turns, running, onClose }: ChangesProps): ReactNode {
  const client = useClient();
  const { tell } = useWorkspace();
  const panel = useRef<HTMLElement>(null);
  useEffect(() => panel.current?.focus(), []);
  const load = (): Promise<FileStep[]> =>
    client.request("/api/workspace/file-steps", { query: { conversationId: id } });
  const resource = useResource(`${id} ${running}`, load, { refreshMs: 3000 });
  const steps = resource.data ?? [];
  const undone = standingUndos(steps);

  const revert = useAction(async ({ target, seen }: { target?: Target; seen: number }) => {
    // After a lost reply or another tab's click, Redo would take back a different undo.
    if ((await load()).length !== seen) {
      resource.refresh();
      return tell({ text: "The changes have moved on since. Look again.", tone: "warning" });
    }
    const { conflicts, paths } = await (target ? client.files.undo(id, target) : client.files.redo(id));
    if (conflicts.length > 0) return tell({ text: describeConflicts(conflicts), tone: "warning" });
    tell({ text: `${target ? "Undid" : "Redid"} the changes to ${counted(paths.length, "file")}.`, tone: "done" });
  });

  /** Undo and Redo are one button, so that the keyboard stays on it. Only the last undo can be redone. */
  function control(target: Target, name: string): ReactNode {
    const covers = ({ turnId = target.turnId, activityId = target.activityId }: Target): boolean =>
      turnId === target.turnId && activityId === target.activityId;
    const last = undone.at(-1);
    const canRedo = last !== undefined && last.activityId === target.activityId && covers(last);
    if (!canRedo && undone.some(covers)) return <span className="hint">Undone</span>;
    return (
      <Button
        size="1"
        variant="soft"
        color={canRedo ? "indigo" : "gray"}
        highContrast
        disabled={running}
        aria-label={`${canRedo ? "Redo" : "Undo"} ${name}`}
        onClick={() => revert.run({ target: canRedo ? undefined : target, seen: steps.length })}
      >
        {canRedo ? <Redo2 /> : <Undo2 />} {canRedo ? "Redo" : "Undo"}
      </Button>
    );
  }

  const changed = Map.groupBy(
    steps.filter((step) => step.type === "files.changed"),
    ({ turnId }) => turnId,
  );
  const sections = turns.flatMap((turn) => {
    const own = changed.get(turn.id);
    if (!own) return [];
    const title = textOf(turn.input).slice(0, 200) || "Continued";
    const ids = new Set(own.flatMap(({ activityIds }) => activityIds));
    const actions = turn.entries.flatMap((entry) =>
      entry.type === "activity" && ids.has(entry.activity.id) ? entry.activity : [],
    );
    return (
      <section key={turn.id} aria-label={title}>
        <div className="change-row">
          <h3 title={title}>{title}</h3>
          {control({ turnId: turn.id }, title)}
        </div>
        <Disclosure
          className="step"
          summary={<span>{counted(new Set(own.flatMap(({ paths }) => paths)).size, "file")}</span>}
          suggestOpen={turn.id === [...changed.keys()].at(-1)}
        >
          <FileDiffs conversationId={id} turnId={turn.id} version={own.length} />
        </Disclosure>
        {actions.map(({ id: activityId, name, title, input }) => {
          const subject = within(workdir ?? cwd, title ?? subjectOf(input) ?? "");
          const summary = (
            <>
              <span className="step-name">{name}</span> <code>{subject}</code>
            </>
          );
          return (
            <div className="change-row" key={activityId}>
              <Disclosure className="step grow" summary={summary}>
                <FileDiffs conversationId={id} turnId={turn.id} activityId={activityId} version={own.length} />
              </Disclosure>
              {(actions.length > 1 || undone.some((each) => each.activityId === activityId)) &&
                control({ turnId: turn.id, activityId }, `${name} ${subject}`)}
            </div>
          );
        })}
      </section>
    );
  });

  return (
    <aside
      className="preview changes"
      aria-label="Changes"
      ref={panel}
      tabIndex={-1}
      onKeyDown={closeOnEscape(onClose)}
    >
      <header className="bar">
        <h2>Changes</h2>
        <span className="bar-detail">{running && "Undo waits for the turn to end"}</span>
        <Action label="Close" onClick={onClose}>
          <X />
        </Action>
      </header>
      {workdir && (
        <div className="banner change-row">
          <span className="grow">These changes are in a copy. Merge applies them to {baseName(cwd)}.</span>
          <Merge conversationId={id} disabled={running} />
        </div>
      )}
      <div className="scroller">
        <Loaded resource={resource} name="The changes">
          {() =>
            sections.length === 0 ? (
              <Empty title="No changes yet">What a turn does to the folder’s files shows here.</Empty>
            ) : (
              <>
                <section aria-label="All together">
                  <Disclosure className="step" summary={<span className="step-name">All together</span>}>
                    <FileDiffs conversationId={id} version={steps.length} />
                  </Disclosure>
                </section>
                {sections.toReversed()}
              </>
            )
          }
        </Loaded>
      </div>
    </aside>
  );
}

/** The undos that were not redone, oldest first. */
function standingUndos(steps: FileStep[]): Target[] {
  const standing: Target[] = [];
  for (const step of steps.filter((each) => each.type === "files.undone")) {
    if (step.undid) standing.push(step.undid);
    else standing.pop();
  }
  return standing;
}
