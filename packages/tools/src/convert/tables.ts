import type Turndown from "turndown";

const MAX_COLUMN_SPAN = 100;
/** A merged cell's text is repeated in each place that it covers, unless it is longer than this. */
const MAX_REPEATED_CHARACTERS = 200;
const MAX_DATA_CELL_CHARACTERS = 500;
const ARIA_TABLE = "[role=table], [role=grid], [role=treegrid]";
const ARIA_CELL = "[role=cell], [role=gridcell], [role=columnheader], [role=rowheader]";

/** Leaves each table as a browser shows it: made of table elements, and without the cells that take no column. */
export function normalizeTables(body: Element): void {
  const create = (name: string): Element => body.ownerDocument.createElement(name);
  for (const grid of body.querySelectorAll(ARIA_TABLE)) {
    if (grid.nodeName === "TABLE" || grid.querySelector(`table, ${ARIA_TABLE}`)) continue;
    const table = create("table");
    for (const row of grid.querySelectorAll("[role=row]")) {
      const line = table.appendChild(create("tr"));
      for (const cell of row.querySelectorAll(ARIA_CELL)) {
        const copy = line.appendChild(create("td"));
        for (const span of ["colspan", "rowspan"]) copy.setAttribute(span, cell.getAttribute(`aria-${span}`) ?? "1");
        copy.append(cell);
      }
    }
    grid.append(table);
  }
  for (const cell of body.querySelectorAll("td, th")) {
    if (cell.hasAttribute("hidden") || /display\s*:\s*none/i.test(cell.getAttribute("style") ?? "")) cell.remove();
  }
}

/** Markdown tables. Turndown's plugin for them takes quadratic time, which is minutes for a few thousand rows. */
export function tables(service: Turndown): void {
  const layouts = new WeakMap<Element, boolean>();
  const texts = new WeakMap<Element, string>();
  const inLayout = (node: Element): boolean => {
    const table = node.closest("table");
    if (table && !layouts.has(table)) layouts.set(table, isLayout(table));
    return !table || layouts.get(table) === true;
  };
  const block = (content: string): string => `\n\n${content}\n\n`;

  service.addRule("cell", {
    filter: ["th", "td"],
    replacement(content, cell) {
      if (inLayout(cell)) return block(content);
      // A row is one line. Code and inner tables need their lines, so those are marked.
      const text = cell.querySelector("pre, table")
        ? content.trim().replace(/\n+/g, "<br>")
        : content.trim().replace(/\s+/g, " ");
      texts.set(cell, text.replaceAll("|", "\\|"));
      return "";
    },
  });
  service.addRule("rows", { filter: ["tr", "thead", "tbody", "tfoot"], replacement: (content) => content });
  service.addRule("caption", { filter: "caption", replacement: block });
  service.addRule("table", {
    filter: "table",
    replacement(content, table) {
      if (inLayout(table)) return block(content);
      const grid = groupsOf(table).flatMap((rows) => gridOf(rows, texts));
      const columns = grid.reduce((most, row) => Math.max(most, row.length), 0);
      const lineOf = (cells: string[]): string =>
        `| ${Array.from({ length: columns }, (_, index) => cells[index] ?? "").join(" | ")} |`;
      // Markdown needs a header, so the first row serves as one.
      const lines = grid.map(lineOf).toSpliced(1, 0, lineOf(Array(columns).fill("---")));
      const caption = content.trim();
      return block([...(caption ? [caption] : []), ...(columns > 0 ? lines : [])].join("\n"));
    },
  });
}

/** A table that only arranges the page has its cells read as blocks. */
function isLayout(table: Element): boolean {
  if (!table.querySelector("table, h1, h2, h3, pre")) return false;
  const rows = groupsOf(table).flat().map(cellsOf);
  if (rows.filter((cells) => cells.length > 1).length < 2) return true;
  const cells = rows.flat();
  if (cells.some(({ nodeName }) => nodeName === "TH")) return false;
  return cells.some((cell) => (cell.textContent ?? "").length > MAX_DATA_CELL_CHARACTERS);
}

/** The table's own rows: those of its head, each body and its foot. No cell spans from one group into the next. */
function groupsOf(table: Element): Element[][] {
  return ["THEAD", "TBODY", "TFOOT"].flatMap((name) => childrenOf(table, name)).map((group) => childrenOf(group, "TR"));
}

function cellsOf(row: Element): Element[] {
  return childrenOf(row, "TH", "TD");
}

function childrenOf(parent: Element, ...names: string[]): Element[] {
  return Array.from(parent.children).filter(({ nodeName }) => names.includes(nodeName));
}

/** Markdown has no merged cells, so each is written in every row and column that it covers. */
function gridOf(rows: Element[], texts: WeakMap<Element, string>): string[][] {
  const grid = rows.map((): string[] => []);
  for (const [top, row] of rows.entries()) {
    const cells = cellsOf(row);
    // A title or a note across the table belongs to no column.
    const isAlone = cells.length === 1 && grid[top]?.length === 0;
    let left = 0;
    for (const cell of cells) {
      while (grid[top]?.[left] !== undefined) left++;
      const text = texts.get(cell) ?? "";
      const width = Math.min(Math.max(spanOf(cell, "colspan"), 1), MAX_COLUMN_SPAN);
      // A span of 0 reaches to the end of the group.
      const height = spanOf(cell, "rowspan") || rows.length;
      for (const [down, covered] of grid.slice(top, top + height).entries()) {
        for (let across = 0; across < width; across++) {
          covered[left + across] = isAlone && across > 0 ? "" : repeated(text, down, across);
        }
      }
      left += width;
    }
  }
  return grid.filter((row) => row.length > 0);
}

function spanOf(cell: Element, attribute: string): number {
  const span = Number.parseInt(cell.getAttribute(attribute) ?? "", 10);
  return span >= 0 ? span : 1;
}

function repeated(text: string, down: number, across: number): string {
  if (text.length <= MAX_REPEATED_CHARACTERS || down + across === 0) return text;
  return down > 0 ? "(as above)" : "(as on the left)";
}
