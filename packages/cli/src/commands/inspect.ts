import { existsSync } from "node:fs";
import { Orchestrator } from "@turnwise/core";
import { messageOf } from "@turnwise/transcript";
import type { Command } from "commander";
import { defaultStorePath } from "../environment.ts";
import { checkProviders, howToConnect } from "../providers.ts";
import { sandboxOf } from "../sandbox.ts";
import { loadSetup } from "../setup.ts";
import { printable, table } from "../terminal/text.ts";
import { withConfigNames } from "../wording.ts";
import { withConfigFlag } from "./flags.ts";

interface Flags {
  config?: string;
  json?: boolean;
}

export function addModels(program: Command): void {
  withConfigFlag(program.command("models"))
    .description("List the model references that work on this machine")
    .option("--json", "print JSON")
    .action(models);
}

export function addDoctor(program: Command): void {
  withConfigFlag(program.command("doctor"))
    .description("Check each provider: installed, version, signed in, and what to do if not")
    .option("--json", "print JSON")
    .action(doctor);
}

async function models({ config, json }: Flags): Promise<void> {
  // Listing its models starts each agent.
  const discovery = await checkProviders(await loadSetup(config), { startupMs: 0 });
  const app = new Orchestrator({ providers: discovery.providers });
  const listed = await app.models.list().finally(() => app.close());
  if (json) return void process.stdout.write(`${JSON.stringify(listed)}\n`);
  process.stdout.write(table(listed.map(({ reference, kind, name = "" }) => [reference, kind, name])));
  for (const { id } of discovery.providers.filter(({ id }) => !listed.some(({ provider }) => provider === id))) {
    process.stderr.write(`! ${id} would not list its models. Try it with: turnwise run --model ${id} "Hello"\n`);
  }
  process.stderr.write(`\nNot available:\n${printable(howToConnect(discovery))}\n`);
}

async function doctor({ config, json }: Flags): Promise<void> {
  const setup = await loadSetup(config);
  const { providers, report } = await checkProviders(setup, { startupMs: 20_000, wait: true });
  await Promise.all(providers.map((provider) => provider.close?.()));
  if (json) return void process.stdout.write(`${JSON.stringify(report)}\n`);
  const yesNo = (value: boolean | undefined): string => (value === undefined ? "-" : value ? "yes" : "no");
  const rows = report.map((entry) => [
    entry.id,
    yesNo(entry.available),
    yesNo(entry.installed),
    entry.version ?? "-",
    yesNo(entry.signedIn),
  ]);
  process.stdout.write(`Node ${process.versions.node}. Conversations are in ${defaultStorePath()}.\n`);
  const state = existsSync(setup.configPath) ? "are in" : "would be read from";
  process.stdout.write(printable(`Settings ${state} ${setup.configPath}.\n`));
  const fault = await sandboxOf(setup.config).check().catch(messageOf);
  const use = setup.config.sandbox ? "It is on." : "Switch it on with --sandbox.";
  process.stdout.write(printable(`The sandbox ${fault ? `is unavailable. ${fault}` : `works here. ${use}`}\n\n`));
  process.stdout.write(table([["PROVIDER", "USABLE", "INSTALLED", "VERSION", "SIGNED IN"], ...rows]));
  for (const { name, available, detail } of report) {
    if (detail)
      process.stdout.write(printable(`\n${available ? "Warning: " : ""}${name}: ${withConfigNames(detail)}\n`));
  }
  const searched = new Set(report.flatMap((entry) => entry.searched ?? []));
  if (searched.size > 0) process.stdout.write(printable(`\nAgents were looked for in ${[...searched].join(", ")}.\n`));
}
