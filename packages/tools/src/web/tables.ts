import type Turndown from "turndown";

/** Markdown tables. Turndown's plugin for them takes quadratic time, which is minutes for a few thousand rows. */
export function tables(service: Turndown): void {
  const isLayout = new WeakMap<Element, boolean>();
  /** A table that holds another, or a heading, only arranges the page: its cells are read as blocks. */
  const inLayout = (node: Element): boolean => {
    const table = node.closest("table");
    if (table && !isLayout.has(table)) isLayout.set(table, Boolean(table.querySelector("table, h1, h2, h3, pre")));
    return !table || isLayout.get(table) === true;
  };
  const block = (content: string): string => `\n\n${content}\n\n`;

  service.addRule("cell", {
    filter: ["th", "td"],
    replacement(content, cell) {
      if (inLayout(cell)) return block(content);
      const span = Math.min(Math.max(Number(cell.getAttribute("colspan")) || 1, 1), 50);
      return ` ${content.trim().replace(/\s+/g, " ").replaceAll("|", "\\|")}${" |".repeat(span)}`;
    },
  });
  service.addRule("row", { filter: "tr", replacement: (content, row) => (inLayout(row) ? content : `\n|${content}`) });
  service.addRule("rows", { filter: ["thead", "tbody", "tfoot"], replacement: (content) => content });
  service.addRule("caption", { filter: "caption", replacement: block });
  service.addRule("table", {
    filter: "table",
    replacement(content, table) {
      if (inLayout(table)) return block(content);
      // Markdown needs a header, so the first row serves as one.
      const lines = content.split("\n").filter((line) => line !== "");
      const first = lines.findIndex((line) => line.startsWith("|"));
      const columns = lines[first]?.match(/ \|/g)?.length;
      if (columns) lines.splice(first + 1, 0, `|${" --- |".repeat(columns)}`);
      return block(lines.join("\n"));
    },
  });
}
