import { useResource } from "@turnwise/react";
import { Check, Plus } from "lucide-react";
import type { ReactNode } from "react";
import type { SkillChip } from "../../../src/workspace/api.ts";
import { Loaded } from "../shell/problem.tsx";

interface SkillChipsProps {
  scope: { conversationId?: string; cwd?: string };
  /** Laid over what the server says. */
  chosen: Record<string, boolean>;
  onChange(chosen: Record<string, boolean>): void;
}

export function SkillChips({ scope, chosen, onChange }: SkillChipsProps): ReactNode {
  const skills = useResource(
    JSON.stringify(scope),
    (client) => client.request<SkillChip[]>("/api/workspace/skills", { query: scope }),
    { refreshMs: 5000 },
  );
  const { data, error } = skills;
  if (error && !data) return <Loaded resource={skills} name="Skills" />;
  if (!data?.length) return null;
  return (
    <fieldset className="chips" aria-label="Skills">
      {data.map(({ name, description, enabled }) => {
        const isOn = Object.hasOwn(chosen, name) ? chosen[name] : enabled;
        return (
          <button
            type="button"
            className="chip"
            key={name}
            title={description}
            aria-pressed={isOn}
            onClick={() => onChange({ ...chosen, [name]: !isOn })}
          >
            {isOn ? <Check /> : <Plus />} {name}
          </button>
        );
      })}
    </fieldset>
  );
}
