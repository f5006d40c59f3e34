import type { Entry, Part } from "@turnwise/transcript";
import type { ReactNode } from "react";
import { Markdown } from "./markdown.tsx";

export interface MessageProps {
  entry: Extract<Entry, { type: "content" | "reasoning" }>;
}

/** An assistant's message, or its reasoning, collapsed. */
export function Message({ entry }: MessageProps): ReactNode {
  if (entry.type === "content")
    return (
      <div data-part="message" data-role="assistant" aria-busy={!entry.done}>
        <Markdown text={entry.text} />
      </div>
    );
  return (
    <details data-part="reasoning">
      <summary>Reasoning</summary>
      <Markdown text={entry.text} />
    </details>
  );
}

/** What a user typed stays plain text. Attachments are named. */
export function UserMessage({ parts }: { parts: Part[] }): ReactNode {
  return (
    <div data-part="message" data-role="user">
      {parts.map((part, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a message's parts never change
        <p key={index} data-part={part.type} style={{ whiteSpace: "pre-wrap" }}>
          {part.type === "text" ? part.text : part.name || part.mediaType}
        </p>
      ))}
    </div>
  );
}
