import { memo, type ReactNode, useMemo, useState } from "react";
import ReactMarkdown, { type Components, type Options } from "react-markdown";
import remarkGfm from "remark-gfm";
import { splitBlocks } from "./blocks.ts";

export interface MarkdownProps {
  text: string;
  /** Replaces elements, such as `code` for highlighting. Keep its identity, or every block renders again. */
  components?: Components;
  /** Keep its identity too. */
  rehypePlugins?: Options["rehypePlugins"];
}

const remarkPlugins = [remarkGfm];

/** Markdown with GFM, fit for a model's text: HTML in it shows as text, and an image loads only on a click. */
export function Markdown({ text, components, rehypePlugins }: MarkdownProps): ReactNode {
  const elements = useMemo(() => ({ a: Link, img: Image, ...components }), [components]);
  return (
    <div data-part="markdown">
      {splitBlocks(text).map((block, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: blocks are only ever added at the end
        <Block key={index} text={block} components={elements} rehypePlugins={rehypePlugins} />
      ))}
    </div>
  );
}

const Block = /* @__PURE__ */ memo(function Block({ text, ...options }: MarkdownProps): ReactNode {
  if (isTooDeep(text)) return <pre>{text}</pre>;
  return (
    <ReactMarkdown remarkPlugins={remarkPlugins} {...options}>
      {text}
    </ReactMarkdown>
  );
});

/** A model that is stuck in a loop can nest quotes or lists until the parser's stack overflows. */
function isTooDeep(text: string): boolean {
  return /^(?:[ \t]*(?:>|[-*+] |\d{1,9}[.)] )){64}/m.test(text);
}

function Link({ node: _node, href, ...rest }: { node?: unknown; href?: string; children?: ReactNode }): ReactNode {
  // An unsafe address arrives empty.
  if (!href) return <span>{rest.children}</span>;
  return <a {...rest} href={href} {...(!href.startsWith("#") && { target: "_blank", rel: "noreferrer" })} />;
}

/** Loading an image tells its host whatever a model was tricked into putting in the address. */
function Image({ src, alt }: { src?: unknown; alt?: string }): ReactNode {
  const [allowed, allow] = useState<string>();
  if (typeof src !== "string" || src === "") return alt;
  if (allowed === src) return <img src={src} alt={alt} referrerPolicy="no-referrer" />;
  return (
    <button type="button" data-part="remote-image" title={src} onClick={() => allow(src)}>
      Load image{alt ? ` “${alt}”` : ""} from {/^(?:https?:)?\/\/(?:[^/?#]*@)?([^/?#]+)/i.exec(src)?.[1] ?? src}
    </button>
  );
}
