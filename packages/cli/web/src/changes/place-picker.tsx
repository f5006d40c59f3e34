import { Button, DropdownMenu, TextField } from "@radix-ui/themes";
import { ChevronDown } from "lucide-react";
import type { ReactNode } from "react";
import { Picker } from "../chat/pickers.tsx";
import { useWorkspace } from "../workspace.tsx";

/** Where a new conversation works. */
export interface Place {
  kind: "folder" | "copy" | "compare";
  /** Those that are compared with the composer's agent. */
  rivals?: string[];
  check?: string;
}

const KINDS = [
  { value: "folder", label: "In this folder" },
  { value: "copy", label: "In a copy" },
  { value: "compare", label: "Compare agents" },
];

export function PlacePicker({ place, onChange }: { place: Place; onChange(place: Place): void }): ReactNode {
  const { providers = [], info, nameOf } = useWorkspace();
  const { kind, rivals = [], check = "" } = place;
  const references = providers
    .filter(({ id, available }) => available && id !== info.tour.id)
    .flatMap(({ id, kind, models }) => (kind === "agent" ? id : models.map((model) => `${id}/${model.id}`)));
  const label = rivals.length > 0 ? `With ${rivals.map(nameOf).join(", ")}` : "With whom?";
  return (
    <>
      <Picker name="Where" value={kind} options={KINDS} onChange={(kind) => onChange({ ...place, kind } as Place)} />
      {kind === "compare" && (
        <div className="compare-setup">
          <DropdownMenu.Root modal={false}>
            <DropdownMenu.Trigger>
              <Button type="button" variant="soft" color="gray" highContrast className="picker">
                <span>{label}</span> <ChevronDown />
              </Button>
            </DropdownMenu.Trigger>
            <DropdownMenu.Content variant="soft">
              {[...new Set([...references, ...rivals])].map((reference) => (
                <DropdownMenu.CheckboxItem
                  key={reference}
                  checked={rivals.includes(reference)}
                  onSelect={(event) => event.preventDefault()}
                  onCheckedChange={(isOn) =>
                    onChange({
                      ...place,
                      rivals: isOn ? [...rivals, reference] : rivals.filter((each) => each !== reference),
                    })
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
            placeholder="A check to run after each, such as npm test"
            value={check}
            onChange={({ target }) => onChange({ ...place, check: target.value })}
          />
        </div>
      )}
    </>
  );
}
