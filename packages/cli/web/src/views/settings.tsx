import { Button, Flex, Heading, SegmentedControl } from "@radix-ui/themes";
import { useClient } from "@turnwise/react";
import type { ReactNode } from "react";
import type { WorkspaceInfo } from "../../../src/workspace/api.ts";
import { useAction } from "../actions.ts";
import { counted } from "../format.ts";
import { forUser } from "../plain-words.ts";
import { usePreference } from "../preferences.ts";
import { Disclosure, withCode } from "../shell/controls.tsx";
import { Page, Sheet } from "../shell/page.tsx";
import { useWorkspace } from "../workspace.tsx";
import { Documents } from "./documents.tsx";
import { Line, Providers } from "./providers.tsx";

export function Settings(): ReactNode {
  const { mcp, documents, files } = useWorkspace().info;
  const [theme = "system", setTheme] = usePreference("theme");
  return (
    <Page title="Settings">
      <Sheet>
        <Flex justify="between" align="center" gap="2" wrap="wrap">
          <Heading as="h2" size="3">
            Appearance
          </Heading>
          <SegmentedControl.Root aria-label="Appearance" value={theme} onValueChange={setTheme}>
            <SegmentedControl.Item value="system">System</SegmentedControl.Item>
            <SegmentedControl.Item value="light">Light</SegmentedControl.Item>
            <SegmentedControl.Item value="dark">Dark</SegmentedControl.Item>
          </SegmentedControl.Root>
        </Flex>
        <Providers />
        {mcp.length > 0 && (
          <Group title="MCP servers">
            {mcp.map((server) => (
              <McpServer key={server.name} {...server} />
            ))}
          </Group>
        )}
        {documents.length > 0 && (
          <Group title="Documents">
            <Documents folders={documents} />
          </Group>
        )}
        <Group title="Files">
          <li>
            <Line name="Configuration">
              <code>{files.config}</code>
            </Line>
          </li>
          {files.ignoredConfig && (
            <li>
              <Line name="This project’s configuration was not read">
                <code>{files.ignoredConfig}</code> can launch commands. If you trust it, run{" "}
                <code>turnwise --config turnwise.toml</code>.
              </Line>
            </li>
          )}
          <li>
            <Line name="Conversations">
              <code>{files.store}</code>
            </Line>
          </li>
        </Group>
      </Sheet>
    </Page>
  );
}

function McpServer({ name, status, tools, problem }: WorkspaceInfo["mcp"][number]): ReactNode {
  const client = useClient();
  const reconnect = useAction(() =>
    client.request("/api/workspace/reconnect", { method: "POST", query: { server: name } }),
  );
  const states = { connecting: "Connecting…", down: forUser(problem ?? "It has stopped.") };
  return (
    <li>
      <Line name={name} isReady={status === "connected"}>
        {status === "connecting" || status === "down" ? withCode(states[status]) : counted(tools.length, "tool")}
      </Line>
      {tools.length > 0 && (
        <Disclosure className="step" summary={<span>Its tools</span>}>
          <p className="hint">{tools.join(", ")}</p>
        </Disclosure>
      )}
      {status === "down" && (
        <Button size="1" variant="soft" mt="2" loading={reconnect.busy} onClick={() => reconnect.run()}>
          Reconnect
        </Button>
      )}
    </li>
  );
}

function Group({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <section>
      <Heading as="h2" size="3" mb="2">
        {title}
      </Heading>
      <ul className="list">{children}</ul>
    </section>
  );
}
