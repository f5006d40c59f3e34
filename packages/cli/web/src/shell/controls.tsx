import { IconButton, Tooltip } from "@radix-ui/themes";
import { Check, ChevronRight, Copy } from "lucide-react";
import { type ComponentProps, type KeyboardEvent, type ReactNode, useEffect, useState } from "react";
import { useAction } from "../actions.ts";
import { formatDuration } from "../format.ts";

/** A quiet icon button, named for screen readers and in a tooltip. */
export function Action({ label, ...props }: ComponentProps<typeof IconButton> & { label: string }): ReactNode {
  return (
    <Tooltip content={label}>
      <IconButton type="button" variant="ghost" color="gray" className="quiet" aria-label={label} {...props} />
    </Tooltip>
  );
}

export function CopyAction({
  label,
  text,
  icon = <Copy />,
}: {
  label: string;
  text(): string;
  icon?: ReactNode;
}): ReactNode {
  const [copied, setCopied] = useState(false);
  const copy = useAction(async () => {
    if (!navigator.clipboard) throw new Error("The browser allows copying only on localhost or over HTTPS.");
    await navigator.clipboard.writeText(text());
    setCopied(true);
    setTimeout(setCopied, 1500, false);
  });
  return (
    <Action label={copied ? "Copied" : label} onClick={() => copy.run()}>
      {copied ? <Check /> : icon}
    </Action>
  );
}

export function Elapsed({ since }: { since: number }): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <span className="elapsed">{formatDuration(now - since)}</span>;
}

interface DisclosureProps {
  summary: ReactNode;
  className?: string;
  /** Whether it heads a section of the page. */
  heading?: boolean;
  /** Holds until the user opens or closes it. */
  suggestOpen?: boolean;
  children: ReactNode;
}

/** Its content is rendered only while it is open. */
export function Disclosure({
  summary,
  className = "",
  heading,
  suggestOpen = false,
  children,
}: DisclosureProps): ReactNode {
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? suggestOpen;
  const button = (
    <button type="button" aria-expanded={open} onClick={() => setChosen(!open)}>
      {summary}
      <ChevronRight className="chevron" />
    </button>
  );
  return (
    <div className={`disclosure ${className}`}>
      {heading ? <h2>{button}</h2> : button}
      {open && <div className="disclosed">{children}</div>}
    </div>
  );
}

/** Enter sends a text, and Shift+Enter starts a line in it. */
export function isSubmitKey({ key, shiftKey, nativeEvent }: KeyboardEvent): boolean {
  return key === "Enter" && !shiftKey && !nativeEvent.isComposing;
}

/** For a panel's `onKeyDown`. It takes the key, which would otherwise stop a running turn. */
export function closeOnEscape(close: () => void): (event: KeyboardEvent) => void {
  return (event) => {
    // React also brings the keys of a dialog that the panel opened.
    if (event.key !== "Escape" || !event.currentTarget.contains(event.target as Node)) return;
    event.preventDefault();
    close();
  };
}

/**
 * For a menu's `onCloseAutoFocus`. Radix focuses the menu's button a moment after the menu has gone, even if the user is
 * in the message box by then, and their Enter would open the menu again. Preventing the event would leave Radix's note
 * of a click outside in place for the next time, so the focus is put back instead.
 */
export function keepMovedFocus(): void {
  const moved = document.activeElement;
  if (moved instanceof HTMLElement && moved !== document.body) queueMicrotask(() => moved.focus());
}

/** Messages mark commands and options with backticks. */
export function withCode(text: string): ReactNode {
  // biome-ignore lint/suspicious/noArrayIndexKey: the pieces of a text never move
  return text.split("`").map((piece, index) => (index % 2 === 0 ? piece : <code key={index}>{piece}</code>));
}
