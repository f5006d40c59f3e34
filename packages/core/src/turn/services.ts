import type { Policy, Registry } from "@turnwise/tools/gate";
import type { Plugin } from "@turnwise/transcript/plugin";
import { SecretMask, secretsIn } from "@turnwise/transcript/secrets";
import type { Store } from "@turnwise/transcript/store";
import type { OrchestratorOptions } from "../options.ts";
import type { Targets } from "../targets.ts";
import type { SessionPool } from "./agent/pool.ts";

/** What the host gave its orchestrator, ready for use. */
export interface Services {
  readonly options: OrchestratorOptions;
  readonly store: Store;
  readonly targets: Targets;
  readonly registry: Registry;
  readonly policy: Policy;
  /** For read-only turns and workers. */
  readonly readOnlyPolicy: Policy;
  /** For turns that are sent with `auto`. */
  readonly autoPolicy: Policy;
  readonly plugins: readonly Plugin[];
  readonly sessions: SessionPool;
}

/** Hides the providers' and plugins' keys and the secrets in this process's environment. */
export function secretMask({ targets, plugins }: Services): SecretMask {
  return new SecretMask([
    ...[...targets.providers, ...plugins].flatMap((holder) => holder.secrets?.() ?? []),
    ...secretsIn(process.env),
  ]);
}
