import type { Orchestrator } from "@turnwise/core";
import { addUsage, type Usage } from "@turnwise/transcript";
import type { Config } from "../config/schema.ts";
import type { Spending } from "./api.ts";

/** There is one user, so all that the store has on record in a limit's window counts against it. */
export function spentOfLimits(app: Orchestrator, config: Config): Promise<Spending["limits"]> {
  return Promise.all(
    (config.governance?.limits ?? []).map(async ({ windowMs, costUsd, tokens }) => {
      const rows = await app.usage({ groupBy: "day", since: Date.now() - windowMs });
      return { windowMs, costUsd, tokens, used: rows.reduce<Usage>((sum, { usage }) => addUsage(sum, usage), {}) };
    }),
  );
}
