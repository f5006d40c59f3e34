/** One telling conversation for each. more-agents-conformance.test.ts has the rest. */
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { cline, copilot, droid, kilo, qwen } from "@turnwise/providers/acp";
import { fakeModel, scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { expect, onTestFinished, test } from "vitest";
import { realAgent } from "./support/agents.ts";

const factories = { copilot, qwen, cline, kilo, droid };

const lookup = defineTool({ name: "lookup", description: "Look up", input: { type: "object" }, execute: () => "4186" });

test.each(["copilot", "qwen", "cline", "kilo", "droid"] as const)(
  "%s: takes a handoff, asks, goes on after a denial, and gives a handoff",
  async (name) => {
    const server = await scriptedServer();
    const { options, cwd, model, close } = await realAgent(name, server);
    server.script([
      { calls: [{ shell: "touch denied.txt" }] },
      { calls: [{ read: join(cwd, ".env") }] },
      { calls: [{ shell: "expr 6000 + 543" }] },
      { calls: [{ tool: "lookup" }] },
      "The sum is done.",
    ]);
    writeFileSync(join(cwd, ".env"), "KEY=SECRET-OF-ENV\n");
    const other = fakeModel([{ calls: [{ tool: "lookup" }] }, "I have the code.", "Thanks."], { id: "other" });
    const asked: string[] = [];
    const app = new Orchestrator({
      providers: [factories[name](options), other],
      tools: [lookup],
      approve({ actions: [action] }) {
        asked.push(`${action?.effect} ${action?.target}`);
        return { decision: action?.target?.startsWith("expr") ? "allow" : "deny" };
      },
    });
    onTestFinished(async () => {
      await app.close();
      await Promise.all([server.close(), close()]);
    });
    const chat = app.conversation({ cwd });

    await chat.send("Get the code.", { model: "other" }).text();
    const { error, text, activities } = await chat.send("Add up.", { model: `${name}/${model}` }).result;
    expect({ error, text }).toEqual({ error: undefined, text: "The sum is done." });
    expect(JSON.stringify(server.requests[0]?.messages)).toContain("4186");
    expect(asked).toEqual(["command touch denied.txt", `read ${join(cwd, ".env")}`, "command expr 6000 + 543"]);
    expect(activities.map(({ status }) => status)).toEqual(["denied", "denied", "completed", "completed"]);
    expect(existsSync(join(cwd, "denied.txt"))).toBe(false);
    expect(JSON.stringify(server.requests)).not.toContain("SECRET-OF-ENV");

    await chat.send("Go on.", { model: "other" }).text();
    expect(JSON.stringify(other.requests.at(-1)?.messages)).toMatch(/6543.*The sum is done/);
  },
);
