import { DropdownMenu, IconButton } from "@radix-ui/themes";
import { useResource } from "@turnwise/react";
import { Wrench } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { SwitchedOff, ToolList } from "../../../src/workspace/api.ts";
import { keepMovedFocus } from "../shell/controls.tsx";
import { Loaded } from "../shell/problem.tsx";

interface ToolSwitchesProps {
  conversationId?: string;
  isOn: boolean;
  onSwitchAll(isOn: boolean): void;
  /** Laid over what the server says. */
  off?: SwitchedOff;
  onChange(off: SwitchedOff): void;
}

/** Switches the workspace's tools off: all of them, an MCP server's, or one. */
export function ToolSwitches(props: ToolSwitchesProps): ReactNode {
  const { conversationId, isOn, onSwitchAll, onChange } = props;
  const list = useResource(
    conversationId ?? "",
    (client) => client.request<ToolList>("/api/workspace/tools", { query: { conversationId } }),
    { refreshMs: 10_000 },
  );
  // A choice stops being a draft just before the list is loaded again, and a click in between must build on it.
  const [latest, setLatest] = useState<{ off: SwitchedOff; over?: ToolList }>();
  const saved = latest && latest.over === list.data ? latest.off : list.data?.off;
  const off = props.off ?? saved ?? { tools: [], servers: [] };
  const count = off.tools.length + off.servers.length;
  const state = isOn ? (count > 0 ? `${count} off` : undefined) : "Off";

  function item(kind: keyof SwitchedOff, name: string, disabled: boolean): ReactNode {
    const others = off[kind].filter((each) => each !== name);
    return (
      <DropdownMenu.CheckboxItem
        key={`${kind} ${name}`}
        disabled={disabled}
        checked={!disabled && !off[kind].includes(name)}
        onSelect={stayOpen}
        onCheckedChange={(checked) => {
          const next = { ...off, [kind]: checked ? others : [...others, name] };
          setLatest({ off: next, over: list.data });
          onChange(next);
        }}
      >
        {kind === "servers" ? <b>Server {name}</b> : name}
      </DropdownMenu.CheckboxItem>
    );
  }

  return (
    <DropdownMenu.Root modal={false}>
      <DropdownMenu.Trigger>
        <IconButton
          type="button"
          variant="ghost"
          color={isOn && count === 0 ? "gray" : "indigo"}
          className="quiet picker"
          aria-label={`Workspace tools: ${state ?? "on"}`}
          title="Workspace tools"
        >
          <Wrench /> {state && <span>{state}</span>}
        </IconButton>
      </DropdownMenu.Trigger>
      <DropdownMenu.Content onCloseAutoFocus={keepMovedFocus} variant="soft">
        <DropdownMenu.CheckboxItem checked={isOn} onSelect={stayOpen} onCheckedChange={onSwitchAll}>
          <b>Workspace tools</b>
        </DropdownMenu.CheckboxItem>
        <Loaded resource={list} name="The tools">
          {({ tools }) =>
            [...Map.groupBy(tools, ({ server }) => server)].map(([server, own]) => (
              <DropdownMenu.Group key={server ?? ""}>
                <DropdownMenu.Separator />
                {server && item("servers", server, !isOn)}
                {own.map(({ name }) => item("tools", name, !isOn || off.servers.includes(server ?? "")))}
              </DropdownMenu.Group>
            ))
          }
        </Loaded>
        <DropdownMenu.Label>
          <span className="hint">An agent keeps its own tools.</span>
        </DropdownMenu.Label>
      </DropdownMenu.Content>
    </DropdownMenu.Root>
  );
}

function stayOpen(event: Event): void {
  event.preventDefault();
}
