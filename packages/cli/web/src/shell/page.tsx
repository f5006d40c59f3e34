import { Button, Dialog, Heading, IconButton, VisuallyHidden } from "@radix-ui/themes";
import { Hand, Menu } from "lucide-react";
import { type ReactNode, useContext, useEffect, useState } from "react";
import { Link, useLocation } from "wouter";
import { useWorkspace } from "../workspace.tsx";
import { HasNews } from "./attention.tsx";
import { Sidebar } from "./sidebar.tsx";

interface PageProps {
  title: string;
  detail?: ReactNode;
  actions?: ReactNode;
  /** The conversation on show, whose requests need no reminder. */
  conversationId?: string;
  aside?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, detail, actions, conversationId, aside, children }: PageProps): ReactNode {
  const { requests } = useWorkspace();
  const [path] = useLocation();
  const elsewhere = requests.filter((request) => request.conversationId !== conversationId).length;
  const hasNews = useContext(HasNews);
  const mark = requests.length > 0 ? `(${requests.length}) ` : hasNews ? "● " : "";
  useEffect(() => {
    document.title = `${mark}${title} · Turnwise`;
  }, [mark, title]);
  return (
    <>
      <main className="page" id="content" tabIndex={-1}>
        <header className="bar">
          <Drawer />
          <h1>{title}</h1>
          <span className="bar-detail">{detail}</span>
          {elsewhere > 0 && path !== "/inbox" && (
            <Button asChild size="1" variant="soft" color="amber" highContrast>
              <Link href="/inbox">
                <Hand /> {elsewhere} waiting
              </Link>
            </Button>
          )}
          {actions}
        </header>
        {children}
      </main>
      {aside}
    </>
  );
}

/** The sidebar on a narrow screen. */
function Drawer(): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <Dialog.Root open={open} onOpenChange={setOpen}>
      <Dialog.Trigger>
        <IconButton variant="ghost" color="gray" className="quiet drawer-button" aria-label="Menu">
          <Menu />
        </IconButton>
      </Dialog.Trigger>
      <Dialog.Content
        className="drawer"
        aria-describedby={undefined}
        onClick={({ target }) => (target as Element).closest("a") && setOpen(false)}
        onOpenAutoFocus={(event) => {
          // The first control is the search field, which would bring up a phone's keyboard.
          event.preventDefault();
          (event.target as HTMLElement).focus();
        }}
      >
        <VisuallyHidden>
          <Dialog.Title>Menu</Dialog.Title>
        </VisuallyHidden>
        <Sidebar />
      </Dialog.Content>
    </Dialog.Root>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <Heading as="h2" size="4" weight="medium">
        {title}
      </Heading>
      {children && <p>{children}</p>}
    </div>
  );
}

/** A page's scrolling body. */
export function Sheet({ wide, children }: { wide?: boolean; children: ReactNode }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="scroller" tabIndex={0}>
      <div className="column sheet" data-wide={wide}>
        {children}
      </div>
    </div>
  );
}
