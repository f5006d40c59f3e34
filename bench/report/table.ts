import { subjects } from "../workloads/index.ts";
import type { Row } from "./compare.ts";
import { ratioText, verdict } from "./figures.ts";

const compared = subjects.filter(({ kind }) => kind !== "limit");

/** The comparison in Markdown, with each of our figures marked against its target. */
export function tableOf(rows: readonly Row[]): string {
  const head = ["Workload", "Limit", ...compared.map(({ name }) => name)];
  const lines = [head, head.map(() => "---"), ...rows.map(cellsOf)];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function cellsOf({ name, detail, unit, limit, ratios, target }: Row): string[] {
  const peers = [...ratios].filter(([{ kind }, ratio]) => kind === "peer" && !Number.isNaN(ratio));
  const bestPeer = Math.min(...peers.map(([, ratio]) => ratio));
  const figures = compared.map((subject) => {
    const ratio = ratios.get(subject);
    if (ratio === undefined || subject.kind === "peer") return ratioText(ratio);
    const figure = `**${ratioText(ratio)}**`;
    const behind = ratio < bestPeer ? "" : " (behind a peer)";
    if (target === undefined || subject.kind === "memory") return figure + behind;
    return `${figure} (≤ ${target}: ${verdict(ratio <= target)})${behind}`;
  });
  return [`${name}: ${detail}`, `${Math.round(limit).toLocaleString("en")} ${unit}`, ...figures];
}
