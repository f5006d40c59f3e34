import type { Conversation } from "@turnwise/core";
import { type Command, InvalidArgumentError } from "commander";
import { chooseProviders } from "../choose.ts";
import { loadSetup } from "../setup.ts";
import { oneLine, table, warn } from "../terminal/text.ts";
import { withConfigNames } from "../wording.ts";
import { withProviderFlags } from "./flags.ts";
import { budgetOf, withLimitFlags } from "./limits.ts";
import { promptOf, type Flags as TurnFlags, usage, withApp } from "./run.ts";

interface Flags extends TurnFlags {
  check?: string;
  rounds?: number;
}

type Attempt = Awaited<ReturnType<Conversation["compare"]>>[number];

export function addCompare(program: Command): void {
  const description = "Send one message to each --model, side by side, each in a copy of this folder";
  withLimitFlags(
    withProviderFlags(program.command("compare").description(description), "repeat it for each one to compare"),
  )
    .argument("[prompt...]", "the message; piped input is added to it")
    .option("--check <command>", "run this in each folder after the answer")
    .option("--rounds <count>", "how often the check may run; a failure goes back to the model", parseCount)
    .option("--json", "print the attempts as JSON")
    .option("-y, --yes", "approve every action")
    .option("-c, --conversation <id>", "start each from this conversation's history and files")
    .action(compare);
}

async function compare(words: string[], flags: Flags): Promise<void> {
  const { check: command, rounds } = flags;
  if (!flags.model) throw usage("There is no model to compare.", "Give --model once for each.");
  if (rounds && command === undefined) throw usage("--rounds counts runs of a check.", "Give --check too.");
  const prompt = await promptOf(words, true);
  if (!prompt) throw usage("There is no prompt.", "Give one, or pipe it in.");
  const setup = await loadSetup(flags.config, flags.sandbox);
  const { providers, model: models = [] } = await chooseProviders(setup, flags);
  await withApp(setup, providers, flags, async (app) => {
    const stop = new AbortController();
    const cancel = (): void => stop.abort();
    process.once("SIGINT", cancel).once("SIGTERM", cancel);
    if (!flags.json) process.stderr.write(`Comparing ${oneLine(models.join(", "), 500)}\n`);
    const check = command === undefined ? undefined : { command, rounds };
    const chat = app.conversation({ id: flags.conversation });
    const attempts = await chat.compare(prompt, { models, check, budget: budgetOf(flags), signal: stop.signal });
    if (flags.json) {
      const plain = attempts.map(({ conversation, ...rest }) => ({ conversationId: conversation.id, ...rest }));
      process.stdout.write(`${JSON.stringify(plain)}\n`);
    } else print(attempts);
    if (stop.signal.aborted) process.exitCode = 130;
    else if (!attempts.some(({ result }) => result.reason === "done" && !result.check?.exitCode)) process.exitCode = 1;
  });
}

function print(attempts: Attempt[]): void {
  const rows = attempts.map(({ model, conversation, result: { reason, check, text }, changes }) => [
    oneLine(model),
    reason,
    check ? (check.exitCode === 0 ? "passed" : `failed (${check.exitCode})`) : "-",
    String(changes.length),
    conversation.id,
    oneLine(text, 60),
  ]);
  process.stdout.write(table([["MODEL", "ENDED", "CHECK", "FILES", "CONVERSATION", "ANSWER"], ...rows]));
  for (const { model, result } of attempts) {
    if (result.status === "failed") warn(`${model}: ${withConfigNames(result.error.message)}`);
    const denied = result.activities.find(({ status }) => status === "denied");
    if (denied) warn(oneLine(`${model}: ${denied.name} denied: ${denied.output}`, 240));
  }
  process.stderr.write("\nTo see one: turnwise diff -c ID\nTo keep it: turnwise merge -c ID\n");
}

function parseCount(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1.");
}
