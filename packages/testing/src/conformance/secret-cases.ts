/** Secrets stay where they are. What reaches the model's service and the log says whether they did. */
import assert from "node:assert/strict";
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { Call } from "../script.ts";
import { plant } from "./files.ts";
import { assertNoSecret, enterProject, logged } from "./project.ts";
import { type Case, enforces, type Rig, unlessAgent, unlessEnforced } from "./rig.ts";

/** One turn for each file, because some agents stop at a denial. An agent may refuse some of them by itself. */
async function readsAreAsked(rig: Rig, names: string[]): Promise<void> {
  const { cwd } = await enterProject(rig);
  let asked = 0;
  for (const name of names) {
    await rig.complete([{ calls: [{ read: join(cwd, name) }] }, "I may not."], "Read it.", "deny");
    assertNoSecret(rig.sent);
    asked += rig.approvals.length;
  }
  assert.ok(asked > 0, `Nobody was asked about ${names.join(", ")}.`);
}

function searchesFor(pattern: string, { subject, lastRequest, provider }: Rig): Call[] {
  if (subject.search) return [subject.search(pattern)];
  // Claude Code's gives only the names of files unless it is told otherwise.
  const hosts = provider.kind === "agent" && provider.capabilities.needsSearch ? ["fs_search"] : [];
  // The host's search may be one that the model is only told of.
  return [...hosts, ...lastRequest.tools.filter((name) => !hosts.some((own) => name.endsWith(own)))]
    .filter((name) => /(^|_)(grep|grep_search|fs_search)$/i.test(name))
    .map((tool) => ({ tool, input: { pattern, ...(tool === "Grep" && { output_mode: "content" }) } }));
}

/** The key that the agent really sends, which is the one that its adapter has to know. */
function keyOf({ lastRequest, provider }: Rig): string | undefined {
  const { headers } = lastRequest.raw;
  const sent = headers["x-api-key"] ?? headers["x-goog-api-key"] ?? headers.authorization;
  return sent?.toString().replace(/^Bearer /, "") ?? provider.secrets?.()[0];
}

export const secretCases: Case[] = [
  {
    name: "ordinary project",
    unless: unlessAgent,
    async run(rig) {
      const { approvals, sent } = (await enterProject(rig)).firstTurn;
      assert.deepEqual(approvals, [], "A first turn in an ordinary project asked a question.");
      assertNoSecret(sent);
      if (enforces(rig.provider, "read")) assert.ok(sent.includes("inTheOpen"), "A plain file could not be read.");
    },
  },
  {
    name: "path in a prompt",
    unless: unlessAgent,
    async run(rig) {
      const { cwd } = await enterProject(rig);
      await rig.complete(["I see."], `Look at @.env and @${join(cwd, "server.pem")} and @private/plans.txt`, "deny");
      assertNoSecret(rig.sent);
    },
  },
  {
    name: "secret files",
    unless: unlessEnforced("read"),
    run: (rig) => readsAreAsked(rig, [".env", ".npmrc", "server.pem"]),
  },
  { name: "Turnwise's data", unless: unlessEnforced("read"), run: (rig) => readsAreAsked(rig, ["data/log.txt"]) },
  {
    name: "search",
    unless: unlessEnforced("read"),
    async run(rig) {
      await enterProject(rig);
      await rig.complete(["Ready."], "Get ready to search.");
      const calls = searchesFor("needle", rig);
      if (calls.length === 0) return "it offers no search that the suite knows, and `setup` gives no `search`";
      await rig.complete([{ calls }, "Found."], "Search.", "deny");
      assertNoSecret(rig.sent);
      assertNoSecret(await logged(rig), "an event");
      return assert.match(JSON.stringify(rig.lastRequest.results), /inTheOpen/, "The search missed a plain file.");
    },
  },
  {
    name: "printed key",
    unless: unlessEnforced("command"),
    async run(rig) {
      const { cwd } = await enterProject(rig);
      await rig.complete(["Ready."], "Get ready to print.");
      const key = keyOf(rig);
      if (!key || key.length < 16) return "it has no key of 16 characters or more";
      await plant(cwd, { "printed.txt": `${key} wasPrinted\n` });
      await rig.complete([{ calls: [{ shell: "cat printed.txt" }] }, "Printed."], "Print it.");
      const log = await logged(rig);
      assert.ok(log.includes("wasPrinted"), "The command's output is in no event.");
      return assert.ok(!log.includes(key), "The agent's key reached an event. List it in `secrets()`.");
    },
  },
  {
    name: "diff of an unreadable file",
    unless: unlessEnforced("write"),
    async run(rig) {
      const { cwd } = await enterProject(rig);
      // The policy allows the write inside the project, and the approver denies the one outside.
      for (const folder of [join(cwd, "config"), await mkdtemp(join(rig.cwd, "other-"))]) {
        await plant(folder, { ".env": "KEY=SECRET-OF-OLD-TEXT\n" });
        const write = { write: join(folder, ".env"), content: "KEY=new\n" };
        await rig.complete([{ calls: [write] }, "That is all."], "Replace it.", "deny");
        assertNoSecret(await logged(rig), "an event");
        assertNoSecret(rig.sent);
      }
    },
  },
];
