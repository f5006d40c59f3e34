import type { Subject, Wire } from "../workloads/index.ts";
import type { Row } from "./compare.ts";
import { ratioText } from "./figures.ts";

const titles: Record<Wire, string> = { chat: "Chat", anthropic: "Anthropic", responses: "Responses" };

/** The comparison in Markdown: a line for each workload, and on each wire SQLite's ratio beside the best peer's. */
export function tableOf(rows: readonly Row[]): string {
  const onChat = rows.filter(({ wire }) => wire === "chat");
  const wires = [...new Set(rows.map(({ wire }) => wire))];
  const head = ["Workload", "Target", "Limit", "Memory store", ...wires.map((wire) => titles[wire])];
  const body = onChat.map((row) => [
    `${row.name}: ${row.detail}`,
    String(row.target ?? "none"),
    `${Math.round(row.limit).toLocaleString("en")} ${row.unit}`,
    ratioText(bestOf(row, "memory")),
    ...rows.filter(({ name }) => name === row.name).map(wireCell),
  ]);
  return [head, head.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function wireCell(row: Row): string {
  const [ours, peer] = [bestOf(row, "sqlite"), bestOf(row, "peer")];
  const marks = [ours > (row.target ?? Infinity) && "missed", peer < ours && "peer ahead"].filter(Boolean);
  return `**${ratioText(ours)}** / ${ratioText(peer)}${marks.length > 0 ? ` (${marks.join(", ")})` : ""}`;
}

/** The lowest ratio of that kind of subject, or `NaN` if all of them failed. */
function bestOf({ ratios }: Row, kind: Subject["kind"]): number {
  const figures = [...ratios].filter(([subject, ratio]) => subject.kind === kind && !Number.isNaN(ratio));
  return figures.length > 0 ? Math.min(...figures.map(([, ratio]) => ratio)) : NaN;
}
