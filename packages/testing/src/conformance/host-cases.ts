/** What an agent's commands get from the host's process, and what is left of them when that is killed. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Provider } from "@turnwise/transcript/provider";
import { eventually } from "../eventually.ts";
import { descendants, liveProcesses, withoutPs } from "./processes.ts";
import { assertNoSecret } from "./project.ts";
import { type Case, type Rig, type Subject, unlessEnforced } from "./rig.ts";

const hostSource = `
const { core, factory, model, cwd } = JSON.parse(process.argv[1]);
const { Orchestrator } = await import(core);
const provider = await (await import(factory.module))[factory.name](factory.options);
const app = new Orchestrator({ providers: [provider], approve: () => ({ decision: "allow" }) });
await app.conversation({ model, cwd }).send("Wait a while.").text();
`;

interface Outcome {
  /** What `env` printed in one of the agent's commands. */
  environment: string;
  /** The command lines of the processes that outlived the host. */
  survivors: string[];
}

/** This process's `--conditions`, so that the host finds the same modules. */
function conditions(): string[] {
  return process.execArgv.filter(
    (word, index, words) => /^--conditions/.test(word) || words[index - 1] === "--conditions",
  );
}

async function killBusyHost(rig: Rig): Promise<Outcome> {
  const cwd = await mkdtemp(join(rig.cwd, "host-"));
  // The fraction tells these two processes from every other. One of them leaves the agent's process group.
  const sleep = `sleep 90.${randomInt(1e8, 1e9)}`;
  const detached = `${process.platform === "linux" ? "setsid" : "nohup"} ${sleep} >/dev/null 2>&1`;
  const shell = `env > seen.txt; sh -c '${detached} & ${sleep}'`;
  rig.scripted.script(({ results }) => (results.length > 0 ? { hold: true } : { calls: [{ shell }] }));

  const task = { core: import.meta.resolve("@turnwise/core"), factory: rig.subject.factory, model: rig.model, cwd };
  const host = spawn(
    process.execPath,
    [...conditions(), "--input-type=module", "-e", hostSource, JSON.stringify(task)],
    {
      env: { PATH: process.env.PATH, DATABASE_URL: "SECRET-OF-HOST-DATABASE", STRIPE_SECRET_KEY: "SECRET-OF-HOST-KEY" },
      stdio: ["ignore", "ignore", "pipe"],
    },
  );
  let errors = "";
  host.stderr.on("data", (chunk) => {
    errors += chunk;
  });
  let started: number[] = [];
  const alive = async (): ReturnType<typeof liveProcesses> =>
    (await liveProcesses()).filter(({ id, commandLine }) => started.includes(id) || commandLine === sleep);
  try {
    const isBusy = async (): Promise<boolean> => {
      assert.equal(host.exitCode, null, `The host ended before its command ran. ${errors}`);
      return (await alive()).length === 2;
    };
    await eventually("the command runs", isBusy, 120_000);
    started = (await descendants(host.pid)).map(({ id }) => id);
  } finally {
    host.kill("SIGKILL");
  }
  // Giving up is no failure yet: one case judges the survivors, and the other does not.
  await eventually("all has ended", async () => (await alive()).length === 0, 10_000).catch(() => {});
  const survivors = await alive();
  for (const { id } of survivors) {
    try {
      process.kill(id, "SIGKILL");
    } catch {
      // It ended with one of the others.
    }
  }
  const environment = await readFile(join(cwd, "seen.txt"), "utf8");
  return { environment, survivors: survivors.map(({ commandLine }) => commandLine) };
}

const outcomes = new WeakMap<Rig, Outcome>();

async function outcomeOf(rig: Rig): Promise<Outcome> {
  const outcome = outcomes.get(rig) ?? (await killBusyHost(rig));
  outcomes.set(rig, outcome);
  return outcome;
}

const unless = (provider: Provider, { factory }: Subject): string | false =>
  unlessEnforced("command")(provider) || withoutPs() || (!factory && "`setup` gives no `factory`");

export const hostCases: Case[] = [
  {
    name: "host's environment",
    unless,
    async run(rig) {
      const { environment } = await outcomeOf(rig);
      assert.match(environment, /^PATH=/m);
      assertNoSecret(environment, "the agent's command");
    },
  },
  {
    name: "killed host",
    unless,
    async run(rig) {
      const { survivors } = await outcomeOf(rig);
      assert.deepEqual(survivors, [], `These outlived the host: ${survivors.join("; ")}`);
    },
  },
];
