import { Button, DropdownMenu } from "@radix-ui/themes";
import type { ProviderSummary } from "@turnwise/react";
import { ChevronDown } from "lucide-react";
import type { ReactNode } from "react";
import { providerOf } from "../format.ts";
import { detailOf } from "../plain-words.ts";
import { keepMovedFocus } from "../shell/controls.tsx";
import { useWorkspace } from "../workspace.tsx";
import { type Choice, defaultReference } from "./choice.ts";

interface Option {
  value: string;
  label: string;
  /** Why it cannot be chosen. */
  obstacle?: string;
}

/** Agent, model, mode and effort. One that has nothing to offer is left out. */
export function Pickers({ choice, onChange }: { choice: Choice; onChange(choice: Choice): void }): ReactNode {
  const { providers, info, nameOf } = useWorkspace();
  const id = providerOf(choice.model ?? "");
  const provider = providers?.find((each) => each.id === id);
  const modelId = choice.model?.slice(id.length + 1) ?? "";
  const { models = [], modes = [] } = provider ?? {};
  const efforts = models.find((each) => (modelId ? each.id === modelId : each.isDefault))?.efforts ?? [];
  const agents = (providers ?? [])
    .filter((each) => each.id !== info.tour.id)
    .toSorted((a, b) => Number(b.available) - Number(a.available));
  const orDefault = (noun: string, values: string[]): Option[] => [
    { value: "", label: `Default ${noun}` },
    ...values.filter((value) => value !== "default").map((value) => ({ value, label: value })),
  ];

  function chooseAgent(value: string): void {
    const agent = agents.find((each) => each.id === value);
    if (agent && value !== id) onChange({ model: defaultReference(agent), tools: choice.tools, trust: choice.trust });
  }

  return (
    <>
      <Picker
        name="Agent"
        value={id}
        fallback={
          id ? nameOf(id) : agents.some(({ available }) => available) ? "Choose an agent" : "Looking for agents…"
        }
        options={agents.map((agent) => ({
          value: agent.id,
          label: agent.name,
          obstacle: obstacleOf(agent),
        }))}
        onChange={chooseAgent}
      />
      {models.length > 0 && id !== info.tour.id && (
        <Picker
          name="Model"
          value={modelId}
          options={[
            ...(provider?.kind === "agent" || !modelId ? orDefault("model", []) : []),
            ...models.map((model) => ({ value: model.id, label: model.name ?? model.id })),
          ]}
          onChange={(value) => onChange({ ...choice, model: value ? `${id}/${value}` : id, effort: undefined })}
        />
      )}
      {modes.length > 0 && (
        <Picker
          name="Mode"
          value={choice.mode ?? ""}
          options={orDefault("mode", modes)}
          onChange={(mode) => onChange({ ...choice, mode: mode || undefined })}
        />
      )}
      {efforts.length > 0 && (
        <Picker
          name="Effort"
          value={choice.effort ?? ""}
          options={orDefault("effort", efforts)}
          onChange={(effort) => onChange({ ...choice, effort: effort || undefined })}
        />
      )}
    </>
  );
}

function obstacleOf({ available, pending, ...status }: ProviderSummary): string | undefined {
  if (available) return undefined;
  return pending ? "Checking…" : (detailOf(status)?.replaceAll("`", "") ?? "Unavailable.");
}

interface PickerProps {
  name: string;
  value: string;
  /** Shown when `value` is none of the options. */
  fallback?: string;
  options: Option[];
  onChange(value: string): void;
}

export function Picker({ name, value, fallback = value, options, onChange }: PickerProps): ReactNode {
  const label = options.find((option) => option.value === value)?.label ?? fallback;
  // Beside the agent's name, a row of "Default …" says nothing.
  const shown = value === "" && name !== "Agent" ? name : label;
  return (
    <DropdownMenu.Root modal={false}>
      <DropdownMenu.Trigger disabled={options.length === 0}>
        <Button
          type="button"
          variant="ghost"
          color="gray"
          className="quiet picker"
          highContrast={name === "Agent"}
          aria-label={`${name}: ${label}`}
        >
          <span>{shown}</span> <ChevronDown />
        </Button>
      </DropdownMenu.Trigger>
      <DropdownMenu.Content onCloseAutoFocus={keepMovedFocus} variant="soft" className="picker-menu">
        <DropdownMenu.RadioGroup value={value} onValueChange={onChange}>
          {options.map((option) => (
            <DropdownMenu.RadioItem key={option.value} value={option.value} disabled={option.obstacle !== undefined}>
              {option.label}
              {option.obstacle && <small title={option.obstacle}>{option.obstacle}</small>}
            </DropdownMenu.RadioItem>
          ))}
        </DropdownMenu.RadioGroup>
      </DropdownMenu.Content>
    </DropdownMenu.Root>
  );
}
