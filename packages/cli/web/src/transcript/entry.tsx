import { Spinner } from "@radix-ui/themes";
import type { Entry, Trail } from "@turnwise/transcript";
import {
  ArrowRightLeft,
  Bot,
  Brain,
  FilePen,
  FileText,
  Globe,
  Info,
  type LucideIcon,
  Search,
  Shrink,
  SquareTerminal,
  TriangleAlert,
  Wrench,
} from "lucide-react";
import { memo, type ReactNode } from "react";
import {
  asText,
  counted,
  formatDuration,
  formatUsage,
  joined,
  providerOf,
  subjectOf,
  within,
  withoutColours,
} from "../format.ts";
import { forUser, sentencesOf } from "../plain-words.ts";
import { Disclosure, withCode } from "../shell/controls.tsx";
import { useWorkspace } from "../workspace.tsx";
import { Attachment } from "./attachment.tsx";
import { useChat } from "./context.ts";
import { DiffSize, Diffs } from "./diff.tsx";
import { Plan } from "./plan.tsx";
import { Prose, Verbatim } from "./prose.tsx";
import { isShown } from "./rows.ts";
import { Bubble } from "./user-message.tsx";

const ICONS: Record<string, LucideIcon> = {
  command: SquareTerminal,
  edit: FilePen,
  read: FileText,
  search: Search,
  fetch: Globe,
  agent: Bot,
};

export const EntryView = memo(function EntryView({ entry }: { entry: Entry }): ReactNode {
  if (entry.type === "activity") return <ActivityView entry={entry} />;
  if (entry.type === "marker") return <Marker event={entry.event} />;
  if (entry.type === "content") return <Prose text={entry.text} />;
  const summary = (
    <>
      <Brain /> <span>{entry.done ? "Reasoning" : "Thinking…"}</span>
    </>
  );
  return (
    <Disclosure className="step reasoning" summary={summary}>
      <Prose text={entry.text} />
    </Disclosure>
  );
});

function ActivityView({
  entry: { activity, streamed, trail },
}: {
  entry: Extract<Entry, { type: "activity" }>;
}): ReactNode {
  const { cwd } = useChat();
  const { kind, name, title, status, exitCode, durationMs = 0, diffs, verdict, attachments } = activity;
  const Icon = ICONS[kind] ?? Wrench;
  const input = activity.input ?? streamed?.input;
  const subject = title ?? subjectOf(input);
  const output = asText(activity.output ?? streamed?.output);
  const calls = trail?.entries.filter(({ type }) => type === "activity").length ?? 0;
  const isInTrail = trail?.entries.some((entry) => entry.type === "content" && entry.text === output);
  const isBusy = status === "running" || status === "pending";
  const summary = (
    <>
      {isBusy ? <Spinner size="2" /> : <Icon />}
      <span className="step-name">{name}</span>
      {subject && <code>{within(cwd, subject)}</code>}
      {diffs && diffs.length > 0 && <DiffSize diffs={diffs} />}
      <span className="step-status" data-status={status}>
        {joined([
          status !== "completed" && status,
          activity.withheld && "output withheld",
          Boolean(exitCode) && `exit ${exitCode}`,
          calls > 0 && counted(calls, "call"),
          durationMs >= 1000 && formatDuration(durationMs),
        ])}
      </span>
    </>
  );
  return (
    <Disclosure className="step" summary={summary} suggestOpen={status === "running" && Boolean(streamed?.output)}>
      {diffs?.length ? <Diffs diffs={diffs} cwd={cwd} /> : <CallInput input={input} />}
      {trail && <AgentTrail trail={trail} />}
      {output && !isInTrail && (
        <Verbatim label={kind === "command" ? "Output" : "Result"} text={withoutColours(output)} />
      )}
      {attachments?.map((part) => (
        <Attachment key={part.blob ?? part.data} part={part} />
      ))}
      {verdict && (
        <p className="hint">
          {joined([
            `${verdict.decision === "allow" ? "Allowed" : "Denied"} by ${verdict.by}`,
            verdict.rule,
            verdict.reason,
          ])}
        </p>
      )}
    </Disclosure>
  );
}

/** A lone text, such as a command, reads better without JSON's escapes. */
function CallInput({ input }: { input: unknown }): ReactNode {
  const fields = typeof input === "object" && input ? Object.entries(input) : [];
  const [name, value] = fields.length === 1 && typeof fields[0]?.[1] === "string" ? fields[0] : ["", input];
  const text = asText(value);
  return text && <Verbatim label={joined(["Input", name])} text={text} />;
}

function AgentTrail({ trail }: { trail: Trail }): ReactNode {
  return (
    <div className="trail">
      {trail.entries.filter(isShown).map((entry) => (
        <EntryView key={entry.id} entry={entry} />
      ))}
      {trail.plan && <Plan entries={trail.plan} />}
      <p className="hint">{joined([trail.model, formatUsage(trail.usage)])}</p>
    </div>
  );
}

function Marker({ event }: Pick<Extract<Entry, { type: "marker" }>, "event">): ReactNode {
  const { nameOf } = useWorkspace();
  const { cwd } = useChat();
  switch (event.type) {
    case "input.added":
      return <Bubble parts={event.input} />;
    case "notice":
      return (
        <p className="notice" data-level={event.level}>
          {event.level === "warning" ? <TriangleAlert role="img" aria-label="Warning" /> : <Info />}{" "}
          <span>{withCode(forUser(cwd ? event.message.replaceAll(` ${cwd}/`, " ") : event.message))}</span>
        </p>
      );
    case "provider.switched": {
      const areAlike = providerOf(event.from) === providerOf(event.to) || nameOf(event.from) === nameOf(event.to);
      const [from, to] = [event.from, event.to].map((each) => (areAlike ? each : nameOf(each)));
      return (
        <>
          <p className="divider">
            <ArrowRightLeft />
            <span>
              <b>{`${from} handed over to ${to}`}</b> ·{" "}
              {joined([`${counted(event.carried, "message")} carried`, losses(event)])}
            </span>
          </p>
          {event.error && (
            <p className="notice" data-level="warning">
              {withCode(sentencesOf(event.error))}
            </p>
          )}
        </>
      );
    }
    case "context.compacted":
      return (
        <p className="divider">
          <Shrink /> {joined(["History was shortened to fit", losses(event)])}
        </p>
      );
    default:
      return null;
  }
}

function losses({ summarized, dropped }: { summarized: number; dropped: number }): string {
  return joined([summarized > 0 && `${summarized} summarized`, dropped > 0 && `${dropped} dropped`]);
}
