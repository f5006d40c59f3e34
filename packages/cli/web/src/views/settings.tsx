import { Flex, Heading, SegmentedControl } from "@radix-ui/themes";
import type { ReactNode } from "react";
import { counted } from "../format.ts";
import { usePreference } from "../preferences.ts";
import { Page, Sheet } from "../shell/page.tsx";
import { useWorkspace } from "../workspace.tsx";
import { Line, Providers } from "./providers.tsx";

export function Settings(): ReactNode {
  const { mcp, files } = useWorkspace().info;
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
            {mcp.map(({ name, status, tools, problem }) => (
              <li key={name}>
                <Line name={name} isReady={status === "connected"}>
                  {problem ?? (status === "connecting" ? "Connecting…" : counted(tools, "tool"))}
                </Line>
              </li>
            ))}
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
