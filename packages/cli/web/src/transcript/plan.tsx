import type { PlanEntry } from "@turnwise/transcript";
import { Circle, CircleCheck, CircleDot, CircleX } from "lucide-react";
import type { ReactNode } from "react";

const ICONS = { pending: Circle, running: CircleDot, completed: CircleCheck, failed: CircleX };

export function Plan({ entries }: { entries: PlanEntry[] }): ReactNode {
  if (entries.length === 0) return null;
  return (
    <ol className="plan" aria-label="Plan">
      {entries.map(({ text, status }, index) => {
        const Icon = ICONS[status] ?? Circle;
        return (
          // biome-ignore lint/suspicious/noArrayIndexKey: entries have no id, and their texts may repeat
          <li key={index} data-status={status}>
            <Icon role="img" aria-label={status} /> {text}
          </li>
        );
      })}
    </ol>
  );
}
