import { codingTeam, type Role, type TeamOptions, team } from "@turnwise/core/team";
import type { Provider } from "@turnwise/transcript/provider";

interface TeamEntry extends Pick<TeamOptions, "id" | "strategy" | "concurrency"> {
  planner: Role["model"];
  roles?: Record<string, Role & { read_only?: boolean }>;
}

/** The team that an entry of `turnwise.toml` describes. Making it starts nothing. */
export function teamOf({ roles, ...options }: TeamEntry): Provider {
  if (!roles) return codingTeam(options);
  const entries = Object.entries(roles).map(([name, { read_only, ...role }]) => [
    name,
    { ...role, readOnly: read_only },
  ]);
  return team({ ...options, roles: Object.fromEntries(entries) });
}
