import { subjects } from "../workloads/index.ts";
import type { Row } from "./compare.ts";
import { ratioText, verdict } from "./figures.ts";

const compared = subjects.filter(({ kind }) => kind !== "floor");

/** The comparison in Markdown, with each of our figures marked against its target. */
export function tableOf(rows: readonly Row[]): string {
  const head = ["Workload", "Floor", ...compared.map(({ name }) => name)];
  const lines = [head, head.map(() => "---"), ...rows.map(cellsOf)];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function cellsOf({ name, detail, unit, floor, ratios, target }: Row): string[] {
  const peers = [...ratios].filter(([{ kind }, ratio]) => kind === "peer" && !Number.isNaN(ratio));
  const bestPeer = Math.min(...peers.map(([, ratio]) => ratio));
  const figures = compared.map((subject) => {
    const ratio = ratios.get(subject);
    if (ratio === undefined || subject.kind === "peer") return ratioText(ratio);
    const figure = `**${ratioText(ratio)}**`;
    if (target === undefined) return figure;
    if (subject.kind === "memory") return `${figure} (≤ ${target}: ${verdict(ratio <= target)})`;
    return `${figure} (< ${bestPeer.toFixed(2)}: ${verdict(ratio < bestPeer)})`;
  });
  return [`${name}: ${detail}`, `${Math.round(floor).toLocaleString("en")} ${unit}`, ...figures];
}
