import { type EventBody, isSettled, type TurnwiseEvent } from "@turnwise/transcript";
import { withConfigNames } from "../wording.ts";
import { oneLine, printable } from "./text.ts";

/**
 * Prints a turn as it runs: the answer to stdout, and what else happens to stderr. A file or a pipe cannot take text
 * back, so it gets each message only once that is whole, and never one that a failure cut off.
 */
export function renderer(): (event: TurnwiseEvent) => void {
  const { stdout, stderr } = process;
  const shown = new Set<string>();
  let openItem: string | undefined;
  const endLine = (): void => {
    if (openItem) stdout.write("\n");
    openItem = undefined;
  };
  return (event) => {
    if (!stdout.isTTY) {
      if (event.type === "item.completed" && event.kind === "content" && event.text) stdout.write(`${event.text}\n`);
    } else if (event.type === "content.delta") {
      if (openItem !== event.itemId) endLine();
      openItem = event.itemId;
      shown.add(openItem);
      stdout.write(printable(event.text));
      return;
    } else if (event.type === "item.discarded" && shown.has(event.itemId)) {
      endLine();
      stderr.write("! The text above was cut off, and is no part of the answer.\n");
    }
    const line = describe(event);
    if (line || (event.type === "item.completed" && event.itemId === openItem)) endLine();
    if (line) stderr.write(`${line}\n`);
  };
}

function describe(event: EventBody): string | undefined {
  switch (event.type) {
    case "activity.upsert": {
      const { name, title, input, status, output } = event.activity;
      if (status === "running") return `→ ${oneLine(`${name} ${title ?? JSON.stringify(input) ?? ""}`)}`;
      if (!isSettled(event.activity)) return undefined;
      return status === "completed"
        ? `✓ ${oneLine(name)}`
        : `✗ ${oneLine(`${name} ${status}${typeof output === "string" ? `: ${output}` : ""}`, 240)}`;
    }
    case "activity.event": {
      const line = describe(event.event);
      return line && `  ${line}`;
    }
    case "plan.updated":
      return event.entries
        .map(({ text, status }) => `[${status === "completed" ? "x" : " "}] ${oneLine(text)}`)
        .join("\n");
    case "notice":
      return `! ${oneLine(withConfigNames(event.message), 500)}`;
    case "provider.switched":
      return `⇒ ${oneLine(`${event.from} → ${event.to}${event.error ? `: ${event.error.message}` : ""}`, 500)}`;
    case "context.compacted":
      return "! The history was compacted to fit the model.";
    default:
      return undefined;
  }
}
