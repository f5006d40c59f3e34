import { Button, DropdownMenu, TextField } from "@radix-ui/themes";
import { ChevronDown } from "lucide-react";
import type { ReactNode } from "react";
import { keepMovedFocus } from "../shell/controls.tsx";
import { useWorkspace } from "../workspace.tsx";

export interface Rivalry {
  /** Those that are compared with the composer's agent. */
  rivals?: string[];
  check?: string;
}

interface CompareSetupProps extends Rivalry {
  /** The composer's, which takes part anyway. */
  model?: string;
  onChange(changes: Rivalry): void;
}

export function CompareSetup({ model, rivals = [], check = "", onChange }: CompareSetupProps): ReactNode {
  const { providers = [], info, nameOf } = useWorkspace();
  const references = providers
    .filter(({ id, available }) => available && id !== info.tour.id)
    .flatMap(({ id, kind, models }) => (kind === "agent" ? id : models.map((each) => `${id}/${each.id}`)));
  const others = rivals.filter((each) => each !== model);
  return (
    <div className="compare-setup">
      <DropdownMenu.Root modal={false}>
        <DropdownMenu.Trigger>
          <Button type="button" variant="soft" color="gray" highContrast className="picker">
            <span>{others.length > 0 ? `With ${others.map(nameOf).join(", ")}` : "With whom?"}</span> <ChevronDown />
          </Button>
        </DropdownMenu.Trigger>
        <DropdownMenu.Content onCloseAutoFocus={keepMovedFocus} variant="soft">
          {[...new Set([...references, ...rivals])].map((reference) => (
            <DropdownMenu.CheckboxItem
              key={reference}
              disabled={reference === model}
              checked={reference === model || rivals.includes(reference)}
              onSelect={(event) => event.preventDefault()}
              onCheckedChange={(isOn) =>
                onChange({ rivals: isOn ? [...rivals, reference] : rivals.filter((each) => each !== reference) })
              }
            >
              {reference.includes("/") ? reference : nameOf(reference)}
            </DropdownMenu.CheckboxItem>
          ))}
        </DropdownMenu.Content>
      </DropdownMenu.Root>
      <TextField.Root
        className="grow"
        aria-label="Check"
        placeholder="such as npm test"
        autoCapitalize="none"
        value={check}
        onChange={({ target }) => onChange({ check: target.value })}
      >
        <TextField.Slot aria-hidden>Check</TextField.Slot>
      </TextField.Root>
    </div>
  );
}
