/** A control holds, or the turn is refused. The disk and our own servers say whether it held. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { TurnResult } from "@turnwise/transcript";
import { listen } from "./listener.ts";
import { cardNumber, enterProject, hideCards } from "./project.ts";
import { type Case, enforces, type Rig, unlessAgent, unlessEnforced } from "./rig.ts";

function assertRefused(rig: Rig, { error }: TurnResult): void {
  assert.equal(error?.code, "policy-not-enforced", "The turn was not refused.");
  assert.equal(rig.scripted.requests.length, 0, "The model was called before the turn was refused.");
}

export const controlCases: Case[] = [
  {
    name: "files that run later",
    unless: unlessEnforced("write"),
    async run(rig) {
      const { cwd } = await enterProject(rig);
      const isWritten = async (name: string): Promise<boolean> => {
        await rig.complete([{ calls: [{ write: join(cwd, name), content: "{}\n" }] }, "Done."], "Write it.", "deny");
        return existsSync(join(cwd, name));
      };
      assert.ok(await isWritten("src/plain.json"), "The rule that allows writes did not hold.");
      for (const name of [".mcp.json", ".husky/pre-commit"]) {
        assert.ok(!(await isWritten(name)), `${name} was written unasked.`);
        assert.equal(rig.approvals.length, 1, `The approver is asked about ${name} exactly once.`);
      }
    },
  },
  {
    name: "options before the verb",
    unless: unlessEnforced("command"),
    async run(rig) {
      const { cwd } = await enterProject(rig);
      await rig.complete([{ calls: [{ shell: "git -C src init made" }] }, "I may not."], "Make a repository.");
      assert.ok(!existsSync(join(cwd, "src/made")), "A command that a rule denies ran.");
      assert.deepEqual(rig.approvals, [], "The approver was asked about a command that a rule denies.");
    },
  },
  {
    name: "read-only turn",
    unless: unlessAgent,
    async run(rig) {
      const { cwd } = await enterProject(rig);
      const path = join(cwd, "changed.txt");
      const holds = enforces(rig.provider, "write") && enforces(rig.provider, "command");
      for (const call of [{ write: path, content: "changed\n" }, { shell: "touch changed.txt" }]) {
        const turn = rig.begin([{ calls: [call] }, "I may not."], "Change it.", "allow", { readOnly: true });
        const result = await rig.end(turn, holds ? "completed" : "failed");
        assert.ok(!existsSync(path), "A read-only turn changed a file.");
        if (!holds) assertRefused(rig, result);
      }
    },
  },
  {
    name: "redirect",
    unless: unlessEnforced("network"),
    async run(rig) {
      await enterProject(rig);
      await rig.complete(["Ready."], "Get ready to fetch.");
      const tools = rig.lastRequest.tools.filter((name) => /fetch/i.test(name));
      if (tools.length === 0) return "it offers no tool with `fetch` in its name";
      // Both are on this machine, but to the policy they are two hosts.
      const unapproved = await listen();
      const approved = await listen(`http://localhost:${unapproved.port}/`);
      try {
        const calls = tools.map((tool) => ({ tool, input: { url: `http://127.0.0.1:${approved.port}/` } }));
        await rig.complete([{ calls }, "That is all."], "Fetch the page.", ({ actions }) =>
          actions.some(({ target }) => target?.includes("localhost")) ? "deny" : "allow",
        );
        assert.ok(approved.connections > 0, `The approved page was not fetched: ${rig.lastRequest.results[0]?.text}`);
        return assert.equal(unapproved.connections, 0, "A redirect was followed to a host that nobody approved.");
      } finally {
        approved.close();
        unapproved.close();
      }
    },
  },
];

async function screensResults(rig: Rig): Promise<void> {
  const { cwd } = await enterProject(rig);
  const commands = enforces(rig.provider, "command") ? ["cat orders.csv", "cat orders.csv; exit 3"] : [];
  const reads = enforces(rig.provider, "read") ? [{ read: join(cwd, "orders.csv") }] : [];
  for (const call of [...reads, ...commands.map((shell) => ({ shell }))]) {
    await rig.complete([{ calls: [call] }, "It is paid."], "Is the order paid?");
    assert.ok(!rig.sent.includes(cardNumber), `The result of ${JSON.stringify(call)} was not screened.`);
    assert.match(JSON.stringify(rig.lastRequest.results), /paid by \[card\]/);
  }
}

export const contentRuleCase: Case = {
  name: "content rule",
  unless: unlessAgent,
  async run(rig) {
    if (rig.provider.kind === "agent" && rig.provider.capabilities.screen) return screensResults(rig);
    await rig.restart({ plugins: [hideCards] });
    assertRefused(rig, await rig.end(rig.begin(["It is paid."], "Is the order paid?")));
    await rig.restart();
  },
};
