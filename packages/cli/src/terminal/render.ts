import { type EventBody, isSettled, type TurnwiseEvent } from "@turnwise/transcript";
import { oneLine, printable } from "./text.ts";

/** Prints a turn as it runs: the answer to stdout, and what else happens to stderr. */
export function renderer(): (event: TurnwiseEvent) => void {
  const { stdout, stderr } = process;
  let openItem: string | undefined;
  const endLine = (): void => {
    if (openItem) stdout.write("\n");
    openItem = undefined;
  };
  return (event) => {
    if (event.type === "content.delta") {
      if (openItem !== event.itemId) endLine();
      openItem = event.itemId;
      stdout.write(stdout.isTTY ? printable(event.text) : event.text);
      return;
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
      return `! ${oneLine(event.message, 500)}`;
    case "item.discarded":
      return "! The text above was cut off, and starts again.";
    case "provider.switched":
      return `⇒ ${oneLine(`${event.from} → ${event.to}${event.error ? `: ${event.error.message}` : ""}`, 500)}`;
    case "context.compacted":
      return "! The history was compacted to fit the model.";
    default:
      return undefined;
  }
}
