import { Markdown } from "@turnwise/react/components";
import { type ComponentProps, type ReactNode, useRef } from "react";
import rehypeHighlight from "rehype-highlight";
import { CopyAction } from "../shell/controls.tsx";

/** Setting the highlighter up registers every language, so one is shared by all blocks. */
const highlight = rehypeHighlight();
const rehypePlugins = [() => highlight];
const components = { a: Link, pre: CodeBlock, input: Tick };

export function Prose({ text }: { text: string }): ReactNode {
  return <Markdown text={text} components={components} rehypePlugins={rehypePlugins} />;
}

/** Agents link to files by their paths, which lead nowhere from this page. */
function Link({ href = "", id, children }: ComponentProps<"a">): ReactNode {
  if (!/^(https?:|mailto:|#)/i.test(href)) return <span title={href}>{children}</span>;
  return (
    <a id={id} href={href} {...(!href.startsWith("#") && { target: "_blank", rel: "noreferrer" })}>
      {children}
    </a>
  );
}

function CodeBlock({ children }: ComponentProps<"pre">): ReactNode {
  const code = useRef<HTMLPreElement>(null);
  return (
    <div className="code-block">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre ref={code} tabIndex={0}>
        {children}
      </pre>
      <CopyAction label="Copy code" text={() => code.current?.textContent ?? ""} />
    </div>
  );
}

function Tick({ checked }: ComponentProps<"input">): ReactNode {
  return <input type="checkbox" checked={checked} disabled aria-label="Done" />;
}

const MAX_SHOWN_CHARACTERS = 200_000;

/** Text as it is, in a box that scrolls. Of a huge one it shows the end, unless it is to be `whole`. */
export function Verbatim({ label, text, whole }: { label?: string; text: string; whole?: boolean }): ReactNode {
  const cut = whole ? 0 : Math.max(0, text.length - MAX_SHOWN_CHARACTERS);
  return (
    <figure className="verbatim" data-whole={whole}>
      {label && <figcaption>{cut > 0 ? `${label}, without its first ${cut} characters` : label}</figcaption>}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre tabIndex={0}>{text.slice(cut)}</pre>
    </figure>
  );
}
