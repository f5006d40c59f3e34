import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { scriptedServer } from "@turnwise/testing";
import { isTurnEnd } from "@turnwise/transcript";
import { expect, onTestFinished, test } from "vitest";
import { scratch, start } from "../continuity/support/child.ts";
import { timesIn } from "../continuity/support/count.ts";
import { expectKept, expectWellFormed } from "../continuity/support/invariants.ts";
import { answerTo } from "../continuity/support/payroll.ts";
import { agentOn } from "../continuity/support/providers.ts";

const database = join(scratch, "shared.db");

function open(providers = []) {
  const app = new Orchestrator({ providers, store: sqliteStore(database), approve: "inbox" });
  onTestFinished(() => app.close());
  return app;
}

test("a Codex turn whose process was killed fails as interrupted, and continue() resumes its session", async () => {
  const server = await scriptedServer([
    { calls: [{ shell: "echo code-$((7000 + 391)) | tee -a ran.txt" }] },
    { text: "The code is", hold: true },
  ]);
  const agent = await agentOn("codex", server);
  onTestFinished(() => Promise.all([server.close(), agent.close()]));
  const argument = { database, id: "agent", messages: ["Find the walrus code."], agent };
  const victim = start("peer.ts", argument, { onLine: ({ type }) => type === "content.delta" && victim.kill() });
  expect(await victim.ended).toBe("SIGKILL");

  const app = open([agent.create()]);
  const chat = app.conversation({ id: "agent" });
  expect(await app.recover()).toEqual(["agent"]);
  expect(await chat.turn(victim.lines[0].turnId).result).toMatchObject({
    error: { code: "interrupted" },
    text: "The code is",
    activities: [{ status: "completed" }],
  });

  server.script(["It is 7391."]);
  expect(await chat.continue().text()).toBe("It is 7391.");
  const { body } = server.requests[0].raw;
  expect([timesIn(body, "Find the walrus code."), timesIn(body, "code-7391")]).toEqual([1, 1]);
  expect(readFileSync(join(agent.cwd, "ran.txt"), "utf8")).toBe("code-7391\n");
  const log = await chat.events();
  expect(new Set(log.flatMap(({ sessionId }) => sessionId ?? [])).size).toBe(1);
  expectKept(victim.lines, log);
  expectWellFormed(log);
});

test("two processes send to one conversation, while a third watches, answers and cancels", async () => {
  const actions = join(scratch, "actions");
  const peers = ["a", "b"].map((name) =>
    start("peer.ts", { database, actions, id: "shared", messages: [1, 2, 3].map((number) => name + number) }),
  );
  const app = open();
  const chat = app.conversation({ id: "shared" });
  const watched = [];
  const doomed = new Set();
  for await (const event of chat.watch()) {
    watched.push(event);
    if (event.type === "turn.queued" && event.input[0].text.endsWith("2")) doomed.add(event.turnId);
    if (event.type === "request.opened" && doomed.has(event.turnId)) await chat.turn(event.turnId).cancel();
    else if (event.type === "request.opened") await app.requests.answer(event.request.id, answerTo(event.request));
    if (watched.filter(isTurnEnd).length === 6) break;
  }
  expect(await Promise.all(peers.map(({ ended }) => ended))).toEqual([0, 0]);

  const log = await chat.events();
  expectWellFormed(log);
  expectKept([...watched, ...peers.flatMap(({ lines }) => lines)], log);
  for (const { lines } of peers)
    expect(lines.filter(isTurnEnd).map(({ type }) => type)).toEqual([
      "turn.completed",
      "turn.cancelled",
      "turn.completed",
    ]);
  const paid = readFileSync(actions, "utf8").match(/.* pay_.*/g);
  expect([paid.length, new Set(paid).size]).toEqual([8, 8]);
});

const folder = join(scratch, "disk");
mkdirSync(folder);
const onSmallDisk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"', folder];
// It takes Linux, with user namespaces allowed.
const canMount = spawnSync("unshare", [...onSmallDisk.slice(1), "true"]).status === 0;

test.runIf(canMount)("a full disk fails the turn before its tool runs, loses nothing, and passes", async () => {
  const child = start("full-disk.ts", { folder }, { under: onSmallDisk });
  expect(await child.ended).toBe(0);
  const [{ outcomes, payments, shown, log }] = child.lines;
  expect([outcomes, payments]).toEqual([["completed", "store-full", "store-full", "completed"], 0]);
  expectKept(shown, log);
  expectWellFormed(log);
  expect(log.filter(isTurnEnd)[1].error.code).toBe("store-full");
});
