import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sqliteStore } from "@turnwise/core/sqlite";
import { describe, expect, test } from "vitest";
import { scratch } from "../cli/support.ts";
import { outline, setUp, tool } from "../core/support.ts";

const versions = readdirSync(import.meta.dirname).filter((name) => /^v\d+$/.test(name));

describe.each(versions)("what %s stored", (version) => {
  const exported = readFileSync(join(import.meta.dirname, version, "history.jsonl"), "utf8");
  const events = exported
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter((line) => line.type);
  const { blob } = events[0].input[1];

  test("holds every type of event", () => {
    expect(new Set(events.map(({ type }) => type)).size).toBeGreaterThanOrEqual(23);
  });

  test("opens whole from SQLite, and its unfinished turns go on", async () => {
    const path = join(scratch(), "store.db");
    copyFileSync(join(import.meta.dirname, version, "store.db"), path);
    const tools = [tool("refund", (_, { context }) => `Refunded by ${context.role}`, { needsApproval: true })];
    const { app } = setUp(({ results }) => results[0].text, { store: sqliteStore(path), tools, approve: "inbox" });
    const chat = app.conversation({ id: "history" });
    expect(await chat.events()).toEqual(events);
    expect(await chat.info()).toMatchObject({
      title: "Save this",
      owner: "owner-1",
      cwd: "/project",
      metadata: { team: "support" },
    });
    expect(Buffer.from(await chat.blob(blob))).toEqual(Buffer.alloc(15_000, 1));
    expect((await app.audit.list({ tool: "save" })).items).toMatchObject([{ decision: "allow", by: "user" }]);

    await app.recover();
    expect(await chat.turn(events.at(-1).turnId).text()).toMatch(/^50%\n\[This call was interrupted/);
    const [request] = await app.requests.list();
    await app.requests.answer(request.id, { decision: "allow" });
    expect(await app.conversation({ id: "waiting" }).turn(request.turnId).text()).toBe("Refunded by support");
  });

  test("imports whole, and gives a model its history", async () => {
    const { app, model } = setUp(["ok"]);
    const chat = await app.conversations.import(exported);
    const { turns } = await chat.state();
    expect(turns.map(({ status }) => status)).toEqual([
      "completed",
      "completed",
      "completed",
      "failed",
      "cancelled",
      "completed",
      "completed",
      "failed",
    ]);
    await (await chat.fork({ through: turns[0].id })).send("Next").result;
    expect(outline(model.requests[0].messages)).toEqual([
      "user: Save this | <image>",
      "assistant: save()",
      'tool: {"code":7391}',
      "user: And be quick",
      "assistant: Saved: naïve 語 \u0000 😀.",
      "user: Next",
    ]);
  });
});
