import { readFileSync } from "node:fs";
import { posix } from "node:path";

const contents = readFileSync(new URL("../README.md", import.meta.url), "utf8");
const sidebar = contents
  .split(/^## /m)
  .slice(1)
  .map((section) => ({
    text: section.split("\n", 1)[0],
    collapsed: section.startsWith("Reference"),
    items: [...section.matchAll(/^- \[(.*?)\]\((.*?)\.md\)/gm)].map(([, text, page]) => ({ text, link: `/${page}` })),
  }));

/** The site has only the manual, so a link to another file of the repository is shown as text, with the file's path. */
function withoutRepositoryLinks(markdown) {
  markdown.core.ruler.push("repository-links", ({ tokens, env }) => {
    for (const children of tokens.map((token) => token.children ?? [])) {
      for (const [index, link] of children.entries()) {
        if (link.type !== "link_open") continue;
        const target = posix.join("docs", posix.dirname(env.relativePath), decodeURI(link.attrGet("href")));
        if (target.startsWith("docs/")) continue;
        const [path] = target.split("#");
        const end = children.slice(index).find(({ type }) => type === "link_close");
        const isNamed = children[index + 1].content === path;
        Object.assign(link, { type: "text", content: "" });
        Object.assign(end, { type: "text", content: isNamed ? "" : ` (${path} in the repository)` });
      }
    }
  });
}

/** Headings get the same anchors as on GitHub, so that one link works in both places. */
function slugify(heading) {
  return heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_ -]/gu, "")
    .replaceAll(" ", "-");
}

/** Vue would read `{{ … }}` in inline code as a template. */
function withLiteralCode({ renderer: { rules } }) {
  const render = rules.code_inline;
  rules.code_inline = (...given) => render(...given).replace("<code", "<code v-pre");
}

export default {
  title: "Turnwise",
  description: "One conversation, any agent",
  rewrites: { "README.md": "index.md" },
  head: [["link", { rel: "icon", href: "data:," }]],
  markdown: {
    anchor: { slugify },
    config: (markdown) => markdown.use(withoutRepositoryLinks).use(withLiteralCode),
  },
  themeConfig: { sidebar, outline: [2, 3], search: { provider: "local" } },
};
