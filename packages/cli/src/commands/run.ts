import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Conversation, Orchestrator } from "@turnwise/core";
import { openaiCompatible } from "@turnwise/providers/openai";
import { TurnwiseError } from "@turnwise/transcript";
import type { Provider } from "@turnwise/transcript/provider";
import type { Command } from "commander";
import { type Environment, loadEnvironment } from "../environment.ts";
import { findProviders, howToConnect, providerOf } from "../providers.ts";
import { openSession } from "../session.ts";
import { pipedInput } from "../terminal/input.ts";
import { terminalHooks } from "../terminal/prompts.ts";
import { renderer } from "../terminal/render.ts";
import { printable } from "../terminal/text.ts";

interface Flags extends ProviderFlags {
  json?: boolean;
  yes?: boolean;
  conversation?: string;
}

export interface ProviderFlags {
  model?: string[];
  baseUrl?: string;
  store?: string;
  tools: boolean;
  mcpConfig?: string;
}

/** The id of the server that `--base-url` names. */
const SERVER = "server";

export function addRun(program: Command): void {
  withTurnFlags(program.command("run").description("Send one message, and print the answer as it comes"))
    .argument("[prompt...]", "the message; piped input is added to it")
    .action(run);
}

export function addContinue(program: Command): void {
  withTurnFlags(program.command("continue").description("Pick up a session that was begun in an agent's own terminal"))
    .argument("<session>", "the agent and its session's id, as in claude-code:4f2a…")
    .argument("[prompt...]", "the next message; without one, the work goes on")
    .action(continueSession);
}

function withTurnFlags(command: Command): Command {
  return withProviderFlags(command)
    .option("--json", "print each event as a line of JSON")
    .option("-y, --yes", "approve every action")
    .option("-c, --conversation <id>", "the conversation to go on with, or to start under this id");
}

export function withProviderFlags(command: Command): Command {
  return command
    .option(
      "-m, --model <reference>",
      "provider or provider/model; repeat it to fall back",
      (value, list: string[] = []) => [...list, value],
    )
    .option(
      "--base-url <url>",
      "an OpenAI-compatible server; --model is then its model's name, and TURNWISE_API_KEY its key",
    )
    .option("--store <file>", "the SQLite file to use, in place of the one in your data folder")
    .option("--no-tools", "offer no file, terminal or web tools")
    .option("--mcp-config <file>", "connect the MCP servers in a Claude, Cursor or VS Code config file");
}

async function run(words: string[], flags: Flags): Promise<void> {
  const env = await loadEnvironment();
  const { providers, model, advice } = await chooseProviders(env, flags);
  if (providers.length === 0 && !flags.conversation) return tour(env, flags, advice);
  const prompt = await promptOf(words, true);
  if (!prompt) throw usage("There is no prompt.", 'Give one, as in turnwise run "Hello", or pipe it in.');
  await withApp({ providers, env }, flags, (app) =>
    converse(app.conversation({ id: flags.conversation }), prompt, model, flags),
  );
}

async function continueSession(session: string, words: string[], flags: Flags): Promise<void> {
  const [, provider, sessionId] = /^([^:]+):(.+)$/.exec(session) ?? [];
  if (!provider || !sessionId)
    throw usage(`"${session}" names no session.`, "Write <agent>:<session id>, as in codex:0199c3….");
  const env = await loadEnvironment();
  const { providers, model = [provider] } = await chooseProviders(env, flags, provider);
  const prompt = await promptOf(words, false);
  await withApp({ providers, env }, flags, async (app) => {
    await converse(
      await app.conversations.import({ provider, sessionId }, { id: flags.conversation }),
      prompt,
      model,
      flags,
    );
  });
}

async function tour(env: Environment, flags: Flags, advice: string): Promise<void> {
  const { TOUR_LABEL, TOUR_PROMPT, tourModel } = await import("../tour.ts");
  const cwd = await mkdtemp(join(tmpdir(), "turnwise-tour-"));
  const toured = { ...flags, tools: true, store: join(cwd, ".tour.db") };
  process.stderr.write(
    `No model or agent was found. ${TOUR_LABEL}\nIt works in a scratch folder, which is removed afterwards.\n\n`,
  );
  try {
    await withApp({ providers: [tourModel()], env }, toured, (app) =>
      converse(app.conversation({ cwd }), TOUR_PROMPT, undefined, { ...toured, conversation: "tour" }),
    );
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
  process.stderr.write(`\nTo connect a real one:\n${printable(advice)}\n`);
}

/** `source` is an agent whose sessions are needed, whichever model answers. */
export async function chooseProviders(
  env: Environment,
  { baseUrl, model }: ProviderFlags,
  source?: string,
): Promise<{ providers: Provider[]; model?: string[]; advice: string }> {
  const server =
    baseUrl === undefined ? [] : [openaiCompatible({ id: SERVER, baseURL: baseUrl, apiKey: env.TURNWISE_API_KEY })];
  const named = baseUrl === undefined ? model : [];
  const discovery = await findProviders(env, source ? [source, ...(named ?? [])] : named);
  const found = { providers: [...server, ...discovery.providers], advice: howToConnect(discovery) };

  const missing = (reference: string): TurnwiseError | undefined => {
    if (discovery.providers.some(({ id }) => id === providerOf(reference))) return undefined;
    const known = discovery.report.find(({ id }) => id === providerOf(reference));
    const remedy = known?.detail ?? "Run turnwise models for the references that work here, or add --base-url.";
    return new TurnwiseError({
      code: "unknown-model",
      problem: `${JSON.stringify(reference)} is not available.`,
      remedy,
    });
  };
  if (source && missing(source)) throw missing(source);
  if (baseUrl !== undefined) return { ...found, model: model?.map((name) => `${SERVER}/${name}`) ?? [SERVER] };
  const usable = model?.filter((reference) => !missing(reference));
  if (usable?.length === 0) throw missing(model?.[0] ?? "");
  for (const error of model?.map(missing) ?? []) if (error) process.stderr.write(`! ${printable(error.message)}\n`);
  return { ...found, model: usable };
}

async function promptOf(words: string[], needed: boolean): Promise<string> {
  const piped = await pipedInput({ required: needed && words.length === 0 });
  return [words.join(" "), piped].filter((text) => text.trim() !== "").join("\n\n");
}

async function withApp(
  found: { providers: Provider[]; env: Environment },
  flags: Flags,
  work: (app: Orchestrator) => Promise<void>,
): Promise<void> {
  const app = await openSession({
    ...found,
    store: flags.store,
    tools: flags.tools,
    mcpConfig: flags.mcpConfig,
    ...terminalHooks(flags),
  });
  try {
    await work(app);
  } finally {
    await app.close();
  }
}

async function converse(chat: Conversation, prompt: string, model: string[] | undefined, flags: Flags): Promise<void> {
  const turn = prompt ? chat.send(prompt, { model }) : chat.continue({ model });
  const cancel = (): void => void turn.cancel();
  process.once("SIGINT", cancel).once("SIGTERM", cancel);
  // As when the answer is piped to `head`.
  process.stdout.on("error", cancel);
  const render = flags.json ? (event: object) => process.stdout.write(`${JSON.stringify(event)}\n`) : renderer();
  for await (const event of turn) render(event);

  if (!flags.conversation && !flags.json)
    process.stderr.write(`\nTo go on: turnwise run --conversation ${chat.id} "…"\n`);
  if ((await turn.result).status === "cancelled") process.exitCode = 130;
  else await turn.text();
}

function usage(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-input", problem, remedy });
}
