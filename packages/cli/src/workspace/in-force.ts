/** The rules and limits that hold in a conversation, in words for the page. */
import type { Budget } from "@turnwise/transcript";
import type { Config } from "../config/schema.ts";
import type { InForce } from "./api.ts";

const VERBS = { allow: "Allow", ask: "Ask before", deny: "Deny" };
const SUBJECTS = { command: "running", read: "reading", write: "writing", network: "connecting to", tool: "calling" };
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: 6 });

export function inForce(config: Config, budget: Budget = {}): Pick<InForce, "rules" | "limits" | "isAlwaysConfined"> {
  const { models, pii, content = [], limits = [] } = config.governance ?? {};
  const quoted = (patterns: string | readonly string[]): string => `\`${[patterns].flat().join("`, `")}\``;
  const own = words([
    budget.costUsd !== undefined && dollars.format(budget.costUsd),
    budget.tokens !== undefined && `${budget.tokens.toLocaleString("en")} tokens`,
    budget.ms !== undefined && `${budget.ms / 1000} seconds of work`,
  ]);
  return {
    isAlwaysConfined: config.sandbox !== undefined,
    rules: words([
      ...config.policy.map(({ decision, effect, tool, match, except }) =>
        words([
          VERBS[decision],
          effect && SUBJECTS[effect],
          match ? quoted(match) : "anything",
          tool && `with ${quoted(tool)}`,
          except && `except ${quoted(except)}`,
        ]).join(" "),
      ),
      config.read_only_commands && "Allow commands that only look, such as `ls` and `git diff`",
      ...content.map(({ name, action }) => `Text that matches the rule ${quoted(name)}: ${action}`),
      pii && `Personal data: ${pii}`,
      models && `Only these models: ${quoted(models)}`,
      config.allow_unenforced?.length && `May run where a rule cannot hold them: ${quoted(config.allow_unenforced)}`,
    ]),
    limits: words([
      own.length > 0 && `${own.join(", ")} in this conversation`,
      ...limits.map(({ windowMs, costUsd, tokens, requests }) => {
        const most = words([
          costUsd && dollars.format(costUsd),
          tokens && `${tokens.toLocaleString("en")} tokens`,
          requests && `${requests} messages`,
        ]);
        return `${most.join(", ")} in any ${windowMs / 3_600_000} h, over all conversations`;
      }),
      config.max_steps && `${config.max_steps} steps in a turn`,
    ]),
  };
}

function words(pieces: unknown[]): string[] {
  return pieces.filter((piece) => typeof piece === "string");
}
