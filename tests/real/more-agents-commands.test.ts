/** Commands, mentions and compacting on the agents that commands.test.ts lacks. Only Qwen runs without EVERY_AGENT=1. */
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Orchestrator } from "@turnwise/core";
import { cline, copilot, droid, kilo, qwen } from "@turnwise/providers/acp";
import { opencode } from "@turnwise/providers/opencode";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { timesIn } from "../continuity/support/count.ts";
import { realAgent } from "./support/agents.ts";

const factories = { copilot, qwen, cline, kilo, droid, "opencode-2": opencode };
const { EVERY_AGENT } = process.env;
const names = (Object.keys(factories) as (keyof typeof factories)[]).filter((name) => EVERY_AGENT || name === "qwen");

test.each(names)("%s: expands, compacts, and gives a resume command", async (name) => {
  const server = await scriptedServer(({ prompt }) =>
    prompt.includes("Summarize this conversation") ? "They spoke of LEDGER." : "Noted.",
  );
  const { options, cwd, model, close } = await realAgent(name, server);
  mkdirSync(join(cwd, ".claude/commands"), { recursive: true });
  writeFileSync(join(cwd, ".claude/commands/triage.md"), "BEGIN $ARGUMENTS END");
  writeFileSync(join(cwd, "a.txt"), "walrus-1");
  const provider = factories[name](options);
  const app = new Orchestrator({ providers: [provider] });
  onTestFinished(async () => {
    await app.close();
    await Promise.all([server.close(), close()]);
  });
  const chat = app.conversation({ cwd, model: `${provider.id}/${model}` });
  const told = (...texts: string[]) => texts.map((text) => timesIn(server.requests.at(-1)?.messages, text));

  expect(await chat.commands()).toContainEqual(expect.objectContaining({ name: "triage" }));
  await chat.send("/triage kiwi @a.txt", { expand: true }).text();
  expect(told("BEGIN kiwi", "walrus-1")).toEqual([1, 1]);
  expect((await chat.state()).context?.tokens).toBeGreaterThan(0);

  await chat.compact();
  await chat.send("Go on").text();
  expect(told("LEDGER", "Noted.")).toEqual([1, 0]);

  const { command, sessionId } = await chat.resumeCommand();
  expect(command).toMatch(new RegExp(` --(resume|session|id) ${sessionId}$`));
  expect(await chat.sync()).toBe(0);
  // The others take that flag only in a real terminal.
  if (!EVERY_AGENT || (name !== "copilot" && name !== "qwen")) return;
  const running = promisify(execFile)(options.command, ["--resume", sessionId, "-p", "kiwi-2"], {
    cwd,
    env: options.env,
  });
  running.child.stdin?.end();
  await running;
  expect(told("LEDGER", "kiwi-2")).toEqual([1, 1]);
  expect([await chat.sync(), await chat.sync()]).toEqual([1, 0]);
});
