/** Steps, partial output, client tools and deferred approvals on real agents. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { acp } from "@turnwise/providers/acp";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { opencode } from "@turnwise/providers/opencode";
import { omp, pi } from "@turnwise/providers/pi";
import { defineTool } from "@turnwise/tools";
import { expect, test } from "vitest";
import { z } from "zod";
import { eventually, workbench } from "./support/workbench.ts";

const { TURNWISE_MATRIX } = process.env;
const gemini = (options) => acp({ id: "gemini", ...options });
const others = Object.entries({ "claude-code": claudeCode, pi, omp, opencode, gemini });
const agents = [["codex", codex], ...(TURNWISE_MATRIX === "full" ? others : [])];
const call = (tool) => ({ calls: [{ tool, input: {} }] });
const sent = ({ lastRequest }) => JSON.stringify(lastRequest.raw.body);

test.each(agents)(
  "%s runs a page's tool, defers a call, stops on a tool, and streams partials",
  async (name, create) => {
    const tools = [
      defineTool({ name: "locate", description: "Where", client: true, output: z.string() }),
      defineTool({ name: "pay", description: "Pays", needsApproval: "deferred", execute: () => "Paid 7731" }),
      defineTool({ name: "finish", description: "Ends", execute: () => "Ticket 42 closed" }),
    ];
    const bench = await workbench(name, create, { tools, approve: "inbox" });
    const next = () =>
      eventually(async () => (await bench.app.requests.list())[0] ?? Promise.reject(new Error("None")));

    const turn = bench.begin([call("locate"), call("pay"), call("finish"), "Never"], "Go.", { stopOn: ["finish"] });
    await bench.app.requests.answer((await next()).id, { output: "Oslo" });
    expect(await turn.result).toMatchObject({
      reason: "done",
      text: "",
      activities: [{ output: "Oslo" }, { status: "deferred" }, { status: "completed" }],
    });
    expect(bench.server.requests).toHaveLength(3);

    bench.server.script(["It is paid."]);
    await bench.app.requests.answer((await next()).id, { decision: "allow" });
    await eventually(async () => expect((await bench.chat.state()).turns[1]?.status).toBe("completed"));
    expect(sent(bench)).toMatch(/Ticket 42 closed.*Paid 7731/);

    const shown = Promise.withResolvers();
    const typed = bench.begin([{ text: ['{"city":"Os', 'lo"}'], hold: shown.promise }], "Where?", {
      output: z.object({ city: z.string() }),
    });
    // The model's stream stays open until a partial has come.
    for await (const partial of typed.partials()) shown.resolve(partial);
    expect([await shown.promise, (await typed.result).output]).toEqual([
      { city: expect.any(String) },
      { city: "Oslo" },
    ]);
    if (name === "codex")
      expect(bench.lastRequest.raw.body.text.format).toMatchObject({
        strict: true,
        schema: { required: ["city"], additionalProperties: false },
      });
  },
);

test.each(agents)("%s is prompted again when prepareStep changes its tools", async (name, create) => {
  const prepareStep = ({ number }) => [{ tools: ["photo"] }, { tools: ["refund"] }][number] ?? { stop: true };
  const bench = await workbench(name, create, { plugins: [{ name: "phases", prepareStep }] });
  const { reason } = await bench.run([call("photo"), { calls: [{ tool: "refund", input: { amount: 5 } }] }, "Never"]);
  expect([reason, bench.file("refunds.txt")]).toEqual(["done", "5\n"]);
  const offered = bench.server.requests.map(({ tools }) => tools.join().match(/photo|refund/g));
  expect(offered).toEqual([["photo"], ["refund"]]);
  expect(sent(bench)).toContain("Parcel 7731");
});

test.each(TURNWISE_MATRIX === "full" ? agents : [])("%s keeps nothing of an erased person", async (name, create) => {
  const { app, agent, server } = await workbench(name, create);
  server.script(() => "Noted.");
  for (const owner of ["ann", "ann", "bob"]) {
    const chat = app.conversation({ owner, model: `${name}/${agent.model}`, cwd: agent.cwd });
    expect(await chat.send(`I keep a pet-of-${owner}`).text()).toBe("Noted.");
  }
  const filesWith = (text) =>
    readdirSync(agent.home, { recursive: true, withFileTypes: true })
      .flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name) : []))
      .filter((path) => readFileSync(path).includes(text));
  const { left } = await app.erase({ owner: "ann" });
  await app.close();
  expect([left, filesWith("pet-of-ann")]).toEqual([[], []]);
  expect(filesWith("pet-of-bob")).not.toEqual([]);
});
