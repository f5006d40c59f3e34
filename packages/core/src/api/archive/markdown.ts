import { outputText } from "@turnwise/tools/gate";
import type { Activity, ConversationState, Entry, Part, TurnState } from "@turnwise/transcript";
import type { ConversationHead } from "../../log/lookup.ts";

export function* toMarkdown({ id, title }: ConversationHead, { turns }: ConversationState): Generator<string> {
  yield `# ${plain(title ?? id)}\n`;
  for (const turn of turns) for (const block of blocksOfTurn(turn)) yield `\n${block}\n`;
}

function blocksOfTurn({ input, model, entries, status, error }: TurnState): string[] {
  return [
    ...(input.length > 0 ? ["## User", quote(input)] : []),
    `## ${model ? `Assistant (${plain(model)})` : "Assistant"}`,
    ...entries.flatMap(blocksOfEntry),
    ...(status === "completed" ? [] : [`*${plain(error ? `Failed: ${error.message}` : `This turn is ${status}.`)}*`]),
  ];
}

function blocksOfEntry(entry: Entry): string[] {
  if (entry.type === "content") return [withoutHtml(entry.text)];
  if (entry.type === "activity") return blocksOfActivity(entry.activity);
  if (entry.type !== "marker") return [];
  const { event } = entry;
  if (event.type === "input.added") return [quote(event.input)];
  return event.type === "provider.switched" ? [`*Moved from ${plain(event.from)} to ${plain(event.to)}.*`] : [];
}

function blocksOfActivity({ name, status, input, output, diffs = [] }: Activity): string[] {
  return [
    `**${plain(name)}** (${status})`,
    ...(input === undefined ? [] : [fence(JSON.stringify(input, null, 2), "json")]),
    ...diffs.map(({ patch }) => fence(patch, "diff")),
    ...(outputText(output) ? [fence(outputText(output), "text")] : []),
  ];
}

function quote(parts: Part[]): string {
  const text = parts
    .map((part) => (part.type === "text" ? part.text : `(${part.type}: ${part.name ?? part.mediaType})`))
    .join("\n\n");
  return withoutHtml(text).replace(/^/gm, "> ");
}

/** The fence is longer than any run of backticks inside, so that the content cannot close it. */
function fence(content: string, language: string): string {
  const longest = (content.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const marks = "`".repeat(longest + 1);
  return `${marks}${language}\n${content}\n${marks}`;
}

function plain(text: string): string {
  return text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>#]/g, "\\$&");
}

/** Messages are Markdown already. Outside their code, tags are made text, and a fence that was left open is closed. */
function withoutHtml(markdown: string): string {
  let open: string | undefined;
  const lines = markdown.split(/\r\n?|\n/).map((line) => {
    if (open) {
      if (/^ {0,3}(`+|~+)\s*$/.exec(line)?.[1]?.startsWith(open)) open = undefined;
      return line;
    }
    open = /^(`{3,})[^`]*$|^(~{3,})/.exec(line)?.slice(1).find(Boolean);
    return line.replace(/\\.|(?<!`)`[^`]+`(?!`)|<(?=[A-Za-z/!?])/g, (match) => (match === "<" ? "&lt;" : match));
  });
  return [...lines, ...(open ? [open] : [])].join("\n");
}
