import { mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Conversation, Orchestrator } from "@turnwise/core";
import { isTurnwiseError, TurnwiseError } from "@turnwise/transcript";
import type { Provider } from "@turnwise/transcript/provider";
import type { Command } from "commander";
import { filesFolder } from "../checkpoints.ts";
import { chooseProviders } from "../choose.ts";
import { openSession } from "../session.ts";
import { loadSetup, type Setup } from "../setup.ts";
import { pipedInput } from "../terminal/input.ts";
import { printCitations } from "../terminal/knowledge.ts";
import { terminalHooks } from "../terminal/prompts.ts";
import { renderer } from "../terminal/render.ts";
import { printable } from "../terminal/text.ts";
import { type ProviderFlags, withProviderFlags } from "./flags.ts";
import { allowRules, budgetOf, type LimitFlags, withLimitFlags } from "./limits.ts";

export interface Flags extends ProviderFlags, LimitFlags {
  cwd?: string;
  json?: boolean;
  yes?: boolean;
  readOnly?: boolean;
  isolate?: boolean;
  conversation?: string;
}

export function addRun(program: Command): void {
  withTurnFlags(program.command("run").description("Send one message, and print the answer"))
    .argument("[prompt...]", "the message; piped input is added to it")
    .option("--cwd <folder>", "work in that folder, not in this one")
    .option("--isolate", "work in a copy of this folder, until you merge it")
    .action(run);
}

export function addContinue(program: Command): void {
  withTurnFlags(program.command("continue").description("Pick up a session that was begun in an agent's own terminal"))
    .argument("<session>", "the agent and its session's id, as in claude-code:4f2a…")
    .argument("[prompt...]", "the next message; without one, the work goes on")
    .action(continueSession);
}

function withTurnFlags(command: Command): Command {
  return withLimitFlags(withProviderFlags(command))
    .option("--json", "print each event as a line of JSON")
    .option("-y, --yes", "approve every action")
    .option("--read-only", "deny every write, and every command that does more than look")
    .option("-c, --conversation <id>", "the conversation to go on with, or to start under this id");
}

async function run(words: string[], flags: Flags): Promise<void> {
  const { cwd } = flags;
  if (cwd !== undefined && !(await stat(cwd).catch(() => undefined))?.isDirectory())
    throw usage(`There is no folder ${resolve(cwd)}.`, "Check --cwd.");
  const setup = await loadSetup(flags.config, flags.sandbox);
  const chosen = await chooseProviders(setup, { ...flags, resumes: flags.conversation !== undefined });
  if (chosen.providers.length === 0 && !flags.conversation && !setup.config.model) {
    return tour(setup, flags, chosen.advice);
  }
  const prompt = await promptOf(words, true);
  if (!prompt) throw usage("There is no prompt.", 'Give one, as in turnwise run "Hello", or pipe it in.');
  await withApp(setup, chosen.providers, flags, async (app) => {
    const chat = app.conversation({ id: flags.conversation, cwd, isolate: flags.isolate });
    const last = chosen.model ? undefined : (await chat.info())?.model;
    if (last) chosen.checkAvailable(last);
    const model = chosen.model ?? (last ? undefined : chosen.defaultModel());
    await converse(setup, chat, prompt, model, flags);
  });
}

async function continueSession(session: string, words: string[], flags: Flags): Promise<void> {
  const [, provider, sessionId] = /^([^:]+):(.+)$/.exec(session) ?? [];
  if (!provider || !sessionId)
    throw usage(`"${session}" names no session.`, "Write <agent>:<session id>, as in codex:0199c3….");
  const setup = await loadSetup(flags.config, flags.sandbox);
  const { providers, model = [provider] } = await chooseProviders(setup, { ...flags, source: provider });
  const prompt = await promptOf(words, false);
  await withApp(setup, providers, flags, async (app) => {
    const chat = await app.conversations.import({ provider, sessionId }, { id: flags.conversation });
    await converse(setup, chat, prompt, model, flags);
    // A model has no terminal, and a session in a sandbox is out of the terminal's reach.
    const resume = flags.json ? undefined : await chat.resumeCommand().catch(() => undefined);
    if (resume && !resume.behind)
      process.stderr.write(printable(`Or in its terminal, in ${resume.cwd}: ${resume.command}\n`));
  });
}

async function tour(given: Setup, flags: Flags, advice: string): Promise<void> {
  const setup = { ...given, config: { ...given.config, knowledge: undefined } };
  const { TOUR_LABEL, TOUR_PROMPT, tourModel } = await import("../tour.ts");
  const cwd = await mkdtemp(join(tmpdir(), "turnwise-tour-"));
  const toured = { ...flags, tools: true, store: join(cwd, ".tour.db") };
  process.stderr.write(
    `No model or agent was found. ${TOUR_LABEL}\nIt works in a scratch folder, which is removed afterwards.\n\n`,
  );
  try {
    await withApp(setup, [tourModel()], toured, (app) =>
      converse(setup, app.conversation({ cwd }), TOUR_PROMPT, undefined, { ...toured, conversation: "tour" }),
    );
  } finally {
    for (const folder of [cwd, filesFolder(toured.store)]) await rm(folder, { recursive: true, force: true });
  }
  process.stderr.write(`\nTo connect a real one:\n${printable(advice)}\n`);
}

export async function promptOf(words: string[], needed: boolean): Promise<string> {
  const piped = await pipedInput({ required: needed && words.length === 0 });
  return [words.join(" "), piped].filter((text) => text.trim() !== "").join("\n\n");
}

export async function withApp(
  setup: Setup,
  providers: Provider[],
  flags: Flags,
  work: (app: Orchestrator) => Promise<void>,
): Promise<void> {
  // The first match decides, so the user's own rules still hold.
  const config = { ...setup.config, policy: [...setup.config.policy, ...allowRules(flags)] };
  const app = await openSession({ ...setup, config }, { ...flags, providers, ...terminalHooks(flags) });
  try {
    await work(app);
  } finally {
    await app.close();
  }
}

async function converse(
  { config }: Setup,
  chat: Conversation,
  prompt: string,
  model: string[] | undefined,
  flags: Flags,
): Promise<void> {
  const options = { model, budget: budgetOf(flags), ...(flags.readOnly && { readOnly: true }) };
  const turn = prompt ? chat.send(prompt, options) : chat.continue(options);
  const cancel = (): void => void turn.cancel();
  process.once("SIGINT", cancel).once("SIGTERM", cancel);
  // As when the answer is piped to `head`.
  process.stdout.on("error", cancel);
  const render = flags.json ? (event: object) => process.stdout.write(`${JSON.stringify(event)}\n`) : renderer();
  for await (const event of turn) render(event);
  if (config.knowledge && !flags.json) await printCitations(chat, (await turn.result).text);

  if (!flags.conversation && !flags.json) {
    // The address is not printed, since it may hold a key.
    const server = flags.baseUrl === undefined ? "" : ", with the same --base-url and --model";
    process.stderr.write(`\nTo go on${server}: turnwise run --conversation ${chat.id} "…"\n`);
  }
  if (!flags.json && (await chat.info())?.workdir)
    process.stderr.write(printable(`It worked in a copy. To keep its changes: turnwise merge -c ${chat.id}\n`));
  if ((await turn.result).status === "cancelled") process.exitCode = 130;
  else await turn.text().catch((error) => Promise.reject(withOwnRemedy(error)));
}

/** The library's remedy for an unfinished answer is a call that a terminal has no way to make. */
function withOwnRemedy(error: unknown): unknown {
  if (!isTurnwiseError(error, "incomplete")) return error;
  return new TurnwiseError({
    code: error.code,
    problem: error.message.replace(error.remedy, "").trim(),
    remedy: "What was printed is not the whole answer. Go on with the conversation, or reword the message.",
  });
}

export function usage(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-input", problem, remedy });
}
