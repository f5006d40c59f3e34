import type { Artifact, Diff, Entry, PlanEntry } from "@turnwise/transcript";
import type { ReactNode } from "react";

export interface ToolCallProps {
  entry: Extract<Entry, { type: "activity" }>;
  /** Its diffs, and a sub-agent's trail. */
  children?: ReactNode;
}

/** A tool call, command, edit or sub-agent, collapsed to one line. */
export function ToolCall({ entry: { activity, streamed }, children }: ToolCallProps): ReactNode {
  const input = asText(activity.input ?? streamed?.input);
  const output = asText(activity.output ?? streamed?.output);
  return (
    <details data-part="tool-call" data-kind={activity.kind} data-status={activity.status}>
      <summary>
        <span data-part="name">{activity.name}</span> <span data-part="title">{activity.title}</span>{" "}
        <span data-part="status">{activity.status}</span>
      </summary>
      {input && <pre data-part="input">{input}</pre>}
      {children}
      {output && <pre data-part="output">{output}</pre>}
    </details>
  );
}

/** A unified diff, with `<ins>` and `<del>` for its changed lines. */
export function DiffView({ diff }: { diff: Diff }): ReactNode {
  const lines = diff.patch.split(/(?<=\n)/);
  // `+++` and `---` are headers only above the first hunk. Below, they are changes to lines that begin so.
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  return (
    <figure data-part="diff">
      <figcaption>{diff.path}</figcaption>
      <pre>
        {lines.map((line, index) => {
          const mark = index > firstHunk ? line[0] : undefined;
          const Line = mark === "+" ? "ins" : mark === "-" ? "del" : "span";
          // biome-ignore lint/suspicious/noArrayIndexKey: a patch's lines never move
          return <Line key={index}>{line}</Line>;
        })}
      </pre>
    </figure>
  );
}

/** Each entry has its status in `data-status`. */
export function Plan({ entries }: { entries: PlanEntry[] }): ReactNode {
  return (
    <ol data-part="plan" aria-label="Plan">
      {entries.map(({ text, status }, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: entries have no id, and their texts may repeat
        <li key={index} data-status={status}>
          {text} <span data-part="status">{status}</span>
        </li>
      ))}
    </ol>
  );
}

export interface FileCardProps {
  artifact: Artifact;
  /** Without it, the card has no button. */
  onOpen?(artifact: Artifact): void;
}

/** A file that a turn made. Its bytes come from `client.artifact()`. */
export function FileCard({ artifact, onOpen }: FileCardProps): ReactNode {
  return (
    <div data-part="file-card" title={artifact.path}>
      <span data-part="name">{artifact.path.split(/[\\/]/).at(-1)}</span>{" "}
      {artifact.bytes !== undefined && <span data-part="size">{artifact.bytes} bytes</span>}{" "}
      {onOpen && (
        <button type="button" onClick={() => onOpen(artifact)}>
          Open
        </button>
      )}
    </div>
  );
}

export function asText(value: unknown): string | undefined {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}
