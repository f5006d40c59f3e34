/** The flags that let a job run with nobody there: what it may do unasked, and how much it may use. */
import type { Budget } from "@turnwise/transcript";
import { type Command, InvalidArgumentError } from "commander";

export interface LimitFlags {
  allow?: string[];
  maxCost?: number;
  maxTokens?: number;
  /** In milliseconds. */
  maxTime?: number;
}

const UNITS_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

export function withLimitFlags(command: Command): Command {
  return command
    .option(
      "--allow <pattern>",
      'run the commands that match without asking, as in "npm test *"; repeatable',
      addPattern,
    )
    .option("--max-cost <dollars>", "fail once more than this has been spent", parseDollars)
    .option("--max-tokens <count>", "fail once more input and output tokens have been used", parseTokens)
    .option("--max-time <duration>", "fail after this long, as in 90s, 10m or 1h", parseDuration);
}

export function allowRules({ allow = [] }: LimitFlags): { effect: "command"; match: string; decision: "allow" }[] {
  return allow.map((match) => ({ effect: "command", match, decision: "allow" }));
}

export function budgetOf({ maxCost: costUsd, maxTokens: tokens, maxTime: ms }: LimitFlags): Budget | undefined {
  return (costUsd ?? tokens ?? ms) === undefined ? undefined : { costUsd, tokens, ms };
}

function addPattern(pattern: string, earlier: string[] = []): string[] {
  if (pattern.trim() === "") throw new InvalidArgumentError('Give a command, as in "npm test *".');
  return [...earlier, pattern.trim()];
}

function parseDollars(text: string): number {
  if (/^\$?(\d+\.?\d*|\.\d+)$/.test(text)) return Number(text.replace("$", ""));
  throw new InvalidArgumentError("Give US dollars, as in 0.50.");
}

function parseTokens(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, as in 200000.");
}

function parseDuration(text: string): number {
  const [, amount, unit = "s"] = /^(\d+\.?\d*|\.\d+) ?(ms|s|m|h)?$/.exec(text) ?? [];
  if (amount) return Number(amount) * (UNITS_MS[unit] as number);
  throw new InvalidArgumentError("Give seconds, or a duration such as 90s, 10m or 1h.");
}
