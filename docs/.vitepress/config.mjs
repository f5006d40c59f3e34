import { readFileSync } from "node:fs";
import { posix } from "node:path";

const contents = readFileSync(new URL("../README.md", import.meta.url), "utf8");
const sidebar = contents
  .split(/^## /m)
  .slice(1)
  .map((section) => ({
    text: section.split("\n", 1)[0],
    items: [...section.matchAll(/^- \[(.*?)\]\((.*?)\.md\)/gm)].map(([, text, page]) => ({ text, link: `/${page}` })),
  }));

/** The site has only the manual, so a link to another file of the repository is shown as text. */
function withoutRepositoryLinks(markdown) {
  markdown.core.ruler.push("repository-links", ({ tokens, env }) => {
    for (const children of tokens.map((token) => token.children ?? [])) {
      for (const [index, link] of children.entries()) {
        if (link.type !== "link_open") continue;
        if (!posix.join(posix.dirname(env.relativePath), link.attrGet("href")).startsWith("../")) continue;
        const end = children.slice(index).find(({ type }) => type === "link_close");
        for (const token of [link, end]) Object.assign(token, { type: "text", content: "" });
      }
    }
  });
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
  markdown: { config: (markdown) => markdown.use(withoutRepositoryLinks).use(withLiteralCode) },
  themeConfig: { sidebar, search: { provider: "local" } },
};
