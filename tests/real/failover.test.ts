import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { codex } from "@turnwise/providers/codex";
import { scriptedServer } from "@turnwise/testing";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { timesIn } from "../continuity/support/count.ts";
import { agentOn } from "../continuity/support/providers.ts";
import { wires } from "../models/support.ts";

const { TURNWISE_MATRIX } = process.env;
const [first, second] = [await scriptedServer(), await scriptedServer()];
afterAll(() => Promise.all([first.close(), second.close()]));

async function setUp(from, to) {
  const agents = [await agentOn(from, first), ...(to === "ollama" ? [] : [await agentOn(to, second)])];
  const providers = [
    codex({ ...agents[0].options, id: "missing", command: join(agents[0].home, "absent") }),
    ...agents.map(({ create }) => create()),
    wires.ollama.create(second.url),
  ];
  const app = new Orchestrator({ providers, approve: () => ({ decision: "allow" }) });
  onTestFinished(async () => {
    await app.close();
    await Promise.all(agents.map((agent) => agent.close()));
  });
  const model = ["missing", agents[0].reference, agents[1]?.reference ?? "ollama/m1"];
  return { chat: app.conversation({ cwd: agents[0].cwd, model }), cwd: agents[0].cwd, model };
}

const quota = { status: 429, code: "insufficient_quota", message: "You exceeded your current quota." };
const cases = [
  ["claude-code", "codex", "overloaded", { fault: { status: 529, message: "Overloaded" } }],
  ["codex", "claude-code", "quota-exceeded", { fault: quota }],
  ["codex", "ollama", "stream-cut", { text: "Half a thought", fault: "cut" }],
  ["pi", "ollama", "not-signed-in", { fault: { status: 401 } }],
];
const further = [
  ["claude-code", "pi", "rate-limited", { fault: { status: 429 } }],
  ["omp", "ollama", "not-signed-in", { fault: { status: 401 } }],
  ["opencode", "gemini", "not-signed-in", { fault: { status: 401 } }],
  ["gemini", "opencode", "rate-limited", { fault: { status: 429 } }],
];

test.each(TURNWISE_MATRIX === "full" ? [...cases, ...further] : cases)(
  "%s gives way to %s in the middle of a turn: %s",
  async (from, to, code, failure) => {
    const { chat, cwd, model } = await setUp(from, to);
    first.script([{ calls: [{ shell: "expr 7000 + 391 | sed s/^/code-/ | tee -a ran.txt" }] }, failure]);
    second.script(() => "Finished.");
    expect(await chat.send("Get the walrus code.").text()).toBe("Finished.");

    const switches = (await chat.events()).filter(({ type }) => type === "provider.switched");
    expect(switches.map((event) => [event.from, event.to, event.error.code])).toEqual([
      ["missing", model[1], "cli-not-found"],
      [model[1], model[2], code],
    ]);
    const [{ raw, messages }] = second.requests;
    const holders = messages.filter(({ role }) => role === (to === "gemini" ? "user" : "tool"));
    expect(timesIn(holders, "code-7391")).toBe(1);
    expect(["Get the walrus code.", "code-7391", "Half a"].map((text) => timesIn(raw.body, text))).toEqual([1, 1, 0]);
    expect(readFileSync(join(cwd, "ran.txt"), "utf8")).toBe("code-7391\n");

    const asked = first.requests.length;
    expect(await chat.send("And again?").text()).toBe("Finished.");
    expect(first.requests, "the one that failed is rested").toHaveLength(asked);
    expect([...first.rejections, ...second.rejections]).toEqual([]);
  },
);
