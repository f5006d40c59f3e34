import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import { join } from "node:path";

const docs = join(import.meta.dirname, "..", "..", "docs");

/** Replaces what stands between the two markers in docs/performance.md. */
export function writeComparison(markdown: string): void {
  const path = join(docs, "performance.md");
  const page = readFileSync(path, "utf8");
  const opening = "<!-- bench:peers -->";
  const start = page.indexOf(opening);
  const end = page.indexOf("<!-- /bench -->", start);
  if (start === -1 || end === -1) throw new Error(`${path} needs the lines ${opening} and <!-- /bench -->.`);
  writeFileSync(path, `${page.slice(0, start)}${opening}\n${markdown}\n${page.slice(end)}`);
}

export function writeChart(svg: string): void {
  writeFileSync(join(docs, "images", "performance.svg"), svg);
}

/** The load is there to show a run that had to share the machine. */
export function hardware(): string {
  const machine = `${availableParallelism()} cores (${cpus()[0]?.model.trim()}), ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const system = `${process.platform} ${process.arch}, Node ${process.versions.node}`;
  return `${machine}, ${system}; load average ${loadavg()[0]?.toFixed(1)} at the end`;
}
