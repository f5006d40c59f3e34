import type { ReactNode } from "react";
import { Picker } from "../chat/pickers.tsx";
import { CompareSetup, type Rivalry } from "./compare-setup.tsx";

/** Where a new conversation works. */
export interface Place extends Rivalry {
  kind: "folder" | "copy" | "compare";
}

const KINDS = [
  { value: "folder", label: "In this folder" },
  { value: "copy", label: "In a copy" },
  { value: "compare", label: "Compare agents" },
];

interface PlacePickerProps {
  place: Place;
  model?: string;
  onChange(place: Place): void;
}

export function PlacePicker({ place, model, onChange }: PlacePickerProps): ReactNode {
  const { kind } = place;
  return (
    <>
      <Picker name="Where" value={kind} options={KINDS} onChange={(kind) => onChange({ ...place, kind } as Place)} />
      {kind === "compare" && (
        <CompareSetup {...place} model={model} onChange={(changes) => onChange({ ...place, ...changes })} />
      )}
    </>
  );
}
