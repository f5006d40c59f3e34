import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import type { ScriptRequest } from "@turnwise/testing";
import { expect, test } from "vitest";
import { familyTests } from "./support/pi-family.ts";

familyTests("omp", (bench) => {
  test("does not let a short path stand for a file that the gate never saw", async () => {
    mkdirSync(bench.path("secrets"));
    writeFileSync(bench.path("secrets/key.txt"), "hunter2\n");
    const edit = { name: "edit", input: { path: "key.txt", old_string: "hunter2", new_string: "lost" } };
    await bench.prompt([{ calls: [{ read: "key.txt:1" }, edit] }, "Done."]);
    expect(bench.last.results.map(({ text }) => /Give its exact path/.test(text))).toEqual([true, true]);
    expect(readFileSync(bench.path("secrets/key.txt"), "utf8")).toBe("hunter2\n");
  });

  test("passes a host tool an argument named i", async () => {
    await bench.prompt([{ calls: [{ name: "lookup", input: { i: "mine" } }] }, "Done."]);
    expect(bench.called).toMatchObject([{ input: { i: "mine" } }]);
  });

  test("puts a sub-agent's commands and host tools to the gate, under its task", async () => {
    const task = { name: "task", input: { context: "None.", tasks: [{ name: "Helper", task: "Make two files." }] } };
    const work = [{ shell: "touch child-allowed" }, { shell: "touch child-denied" }, { name: "lookup", input: {} }];
    const script = ({ tools, results }: ScriptRequest) => {
      if (!tools.includes("yield")) return results.length > 0 ? "Delegated." : { calls: [task] };
      return results.length > 0
        ? { calls: [{ name: "yield", input: { data: "Made one." } }] }
        : { text: "Child's words.", calls: work };
    };
    await bench.prompt(script, {
      decide: async ({ intent }) => ({ decision: intent.title === "touch child-denied" ? "deny" : "allow" }),
    });

    const parents = [bench.asked[0]?.id];
    expect(bench.asked).toMatchObject([{ kind: "agent" }, { kind: "command", parents }, { kind: "command", parents }]);
    expect(bench.called).toMatchObject([{ name: "lookup", parents }]);
    expect([existsSync(bench.path("child-allowed")), existsSync(bench.path("child-denied"))]).toEqual([true, false]);
    const nested = bench.events.flatMap((event) => (event.type === "activity.event" ? [event.event] : []));
    expect(nested).toContainEqual(expect.objectContaining({ type: "item.completed", text: "Child's words." }));
    expect(nested).toContainEqual({
      type: "activity.upsert",
      activity: expect.objectContaining({ id: bench.asked[1]?.id, status: "completed" }),
    });
    expect(bench.events.filter(({ type }) => type === "item.completed")).toMatchObject([{ text: "Delegated." }]);
  });
});
