import { subjects } from "../workloads/index.ts";
import type { Row } from "./compare.ts";
import { ratioText } from "./figures.ts";

const COLUMNS = 3;
const PANEL = { width: 310, height: 150 };
const LABEL_WIDTH = 112;
const BAR_SPACE = 155;
const LINE = 18;
const TOP = 44;
const colours = { memory: "#0f766e", sqlite: "#2bb5a5", peer: "#9ca3af", limit: "#111827" };

/** One panel of bars for each workload, on chat completions. Each has its own scale, from zero. */
export function chartOf(all: readonly Row[]): string {
  const rows = all.filter(({ wire }) => wire === "chat");
  const width = COLUMNS * PANEL.width + 20;
  const height = TOP + Math.ceil(rows.length / COLUMNS) * PANEL.height;
  const title =
    "CPU time or peak memory on chat completions, as a ratio to a bare node:http client (the dashed line). Shorter is better.";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="12" fill="#111827">`,
    `<title>${title}</title>`,
    `<rect width="${width}" height="${height}" fill="#ffffff"/>`,
    `<text x="16" y="26" font-size="15">${title}</text>`,
    ...rows.map(panelOf),
    "</svg>\n",
  ].join("\n");
}

function panelOf({ name, ratios }: Row, place: number): string {
  const scale = BAR_SPACE / Math.max(1, ...[...ratios.values()].filter(Number.isFinite));
  const bars = subjects
    .filter(({ kind }) => kind !== "limit")
    .map((subject, index) => {
      const ratio = ratios.get(subject);
      const y = 24 + index * LINE;
      const length = Math.round((ratio || 0) * scale);
      // A figure keeps clear of the limit's line.
      const figureAt = LABEL_WIDTH + Math.max(length, Math.round(scale)) + 5;
      return (
        `<text x="${LABEL_WIDTH - 6}" y="${y + 11}" text-anchor="end">${subject.name}</text>` +
        `<rect x="${LABEL_WIDTH}" y="${y}" width="${length}" height="13" fill="${colours[subject.kind]}"/>` +
        `<text x="${figureAt}" y="${y + 11}">${ratioText(ratio)}</text>`
      );
    });
  return [
    `<g transform="translate(${16 + (place % COLUMNS) * PANEL.width} ${TOP + Math.floor(place / COLUMNS) * PANEL.height})">`,
    `<text y="14" font-size="13" font-weight="bold">${name}</text>`,
    ...bars,
    `<path d="M${LABEL_WIDTH + Math.round(scale)} 21v${bars.length * LINE + 2}" stroke="${colours.limit}" stroke-dasharray="3 2"/>`,
    "</g>",
  ].join("\n");
}
