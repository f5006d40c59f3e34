import type Turndown from "turndown";

const TYPED_INPUT = /^(text|number|email|tel|url|date|time|datetime-local|month|week)$/i;

/** Marks that change what text means. Without them 10<sup>6</sup> reads as 106, and a withdrawn price as a current one. */
export function marks(service: Turndown): void {
  const around =
    (before: string, after: string) =>
    (content: string): string =>
      content && before + content + after;
  service.addRule("superscript", {
    filter: (node) => node.nodeName === "SUP" && !node.querySelector("a"),
    replacement: around("<sup>", "</sup>"),
  });
  service.addRule("subscript", { filter: "sub", replacement: around("<sub>", "</sub>") });
  service.addRule("struck", {
    filter: ({ nodeName }) => /^(DEL|S|STRIKE)$/.test(nodeName),
    replacement: around("~~", "~~"),
  });
  service.addRule("checkbox", {
    filter: (node) => node.nodeName === "INPUT" && /^(checkbox|radio)$/i.test(node.getAttribute("type") ?? ""),
    replacement: (_content, node) => (node.hasAttribute("checked") ? "[x]" : "[ ]"),
  });
  service.addRule("field", {
    filter: (node) => node.nodeName === "INPUT" && TYPED_INPUT.test(node.getAttribute("type") ?? "text"),
    replacement: (_content, node) => around("[", "]")(node.getAttribute("value") ?? ""),
  });
  service.addRule("option", {
    filter: "option",
    replacement: (content, node) => `${node.hasAttribute("selected") ? "[x]" : "[ ]"} ${content} `,
  });
  service.addRule("formula", {
    filter: (node) => node.nodeName.toUpperCase() === "MATH",
    replacement(content, node) {
      const tex =
        node.getAttribute("alttext") || node.querySelector('annotation[encoding="application/x-tex"]')?.textContent;
      return tex ? `$${tex.trim()}$` : content;
    },
  });
}
