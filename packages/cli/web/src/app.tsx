import { Theme } from "@radix-ui/themes";
import type { ReactNode } from "react";
import { Route, Switch } from "wouter";
import { usePathname } from "wouter/use-browser-location";
import { OpenedChat } from "./chat/chat.tsx";
import { NewChat } from "./chat/new-chat.tsx";
import { chatAt } from "./format.ts";
import { useAppearance } from "./preferences.ts";
import { Attention } from "./shell/attention.tsx";
import { Empty, Page } from "./shell/page.tsx";
import { Problem } from "./shell/problem.tsx";
import { Sidebar } from "./shell/sidebar.tsx";
import { SignInFirst } from "./shell/sign-in-first.tsx";
import { Audit } from "./views/audit.tsx";
import { Inbox } from "./views/inbox.tsx";
import { Settings } from "./views/settings.tsx";
import { Tasks } from "./views/tasks.tsx";
import { useInfo, WorkspaceProvider } from "./workspace.tsx";

/** `wasRefused` says that the address had a sign-in code that was no longer good. */
export function App({ wasRefused }: { wasRefused: boolean }): ReactNode {
  return (
    <Theme appearance={useAppearance()} accentColor="indigo" grayColor="slate" radius="large" panelBackground="solid">
      <Attention>
        <Shell wasRefused={wasRefused} />
      </Attention>
    </Theme>
  );
}

function Shell({ wasRefused }: { wasRefused: boolean }): ReactNode {
  const { data: info, error, refresh } = useInfo();
  const chat = chatAt(usePathname());
  if (error?.code === "unauthorized") {
    return (
      <main className="shell">
        <SignInFirst wasRefused={wasRefused} />
      </main>
    );
  }
  if (!info)
    return (
      <main className="shell">
        <div className="centre">
          <Problem error={error} retry={refresh} />
        </div>
      </main>
    );
  return (
    <WorkspaceProvider info={info}>
      <div className="shell">
        <a className="skip" href="#content">
          Skip to content
        </a>
        <Sidebar />
        <Switch>
          <Route path="/" component={NewChat} />
          {chat && (
            <Route>
              <OpenedChat key={chat.sessionId} {...chat} />
            </Route>
          )}
          <Route path="/inbox" component={Inbox} />
          <Route path="/tasks" component={Tasks} />
          <Route path="/audit" component={Audit} />
          <Route path="/settings" component={Settings} />
          <Route>
            <Page title="Not found">
              <Empty title="There is nothing at this address" />
            </Page>
          </Route>
        </Switch>
        {error && (
          <div className="offline">
            <Problem error={error} retry={refresh} />
          </div>
        )}
      </div>
    </WorkspaceProvider>
  );
}
