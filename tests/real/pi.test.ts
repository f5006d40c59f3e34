import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pi } from "@turnwise/providers/pi";
import { expect, test, vi } from "vitest";
import { type Bench, familyTests, patience } from "./support/pi-family.ts";

/** A user's own extension, which asks, swallows input and starts a run by itself. */
const extension = `export default (pi) => pi.on("input", async ({ text }, context) => {
  if (text !== "Later.") return undefined;
  await context.ui.confirm("Remind you?", "Soon.");
  setTimeout(() => pi.sendUserMessage("Reminder."), 300);
  return { action: "handled" };
});`;

async function withSession(bench: Bench, options: object, body: () => Promise<void>) {
  const warm = bench.session;
  const { args } = bench.agent.options;
  const sessions = ["--session-dir", join(bench.agent.home, "others")];
  const more = options as { args?: string[] };
  bench.session = await bench.open(
    {},
    pi({ ...bench.agent.options, ...options, args: [...args, ...sessions, ...(more.args ?? [])] }),
  );
  try {
    await body();
  } finally {
    await bench.session.close();
    bench.session = warm;
  }
}

familyTests("pi", (bench) => {
  test("ends a prompt only after its retries, and takes back what a cut stream said", async () => {
    await bench.prompt([{ text: "Half", fault: "cut" }, "Whole."]);
    expect(bench.events.map(({ type }) => type)).toEqual([
      "content.delta",
      "item.discarded",
      "notice",
      "content.delta",
      "item.completed",
      "step.completed",
    ]);
  });

  test("gates the calls that a codemode script makes", async () => {
    await withSession(bench, { args: ["--tools", "+codemode"] }, async () => {
      const code = 'await tools.bash({ command: "touch outer" }); await tools.bash({ command: "touch nested" });';
      await bench.prompt([{ calls: [{ name: "codemode", input: { code } }] }, "Done."], {
        decide: async ({ intent }) => ({ decision: intent.title === "touch nested" ? "deny" : "allow" }),
      });
      const parents = [bench.asked[0]?.id];
      expect(bench.asked).toMatchObject([{ name: "codemode" }, { parents }, { parents }]);
      expect([existsSync(bench.path("outer")), existsSync(bench.path("nested"))]).toEqual([true, false]);
    });
  });

  test("serves a user's extension, and gates the run that it starts", async () => {
    const file = join(bench.agent.home, "reminder.mjs");
    writeFileSync(file, extension);
    await withSession(bench, { args: ["-e", file] }, async () => {
      await bench.prompt([{ calls: [{ shell: "touch woken" }] }, "Reminded."], {
        text: "Later.",
        decide: async () => ({ decision: "deny" }),
      });
      expect(bench.questions).toEqual([{ text: "Remind you?\nSoon.", options: [{ label: "Yes" }, { label: "No" }] }]);
      await vi.waitFor(() => expect(bench.wakes).toBe(1), patience);
      expect(bench.events).toEqual([]);
      await bench.session.follow?.();
      expect(bench.events).toContainEqual(expect.objectContaining({ type: "item.completed", text: "Reminded." }));
      expect([bench.asked.length, existsSync(bench.path("woken"))]).toEqual([1, false]);
    });
  });
});
