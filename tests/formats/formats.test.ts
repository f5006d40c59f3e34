import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { sqliteStore } from "@turnwise/core/sqlite";
import { sqliteIndex } from "@turnwise/knowledge";
import { describe, expect, test } from "vitest";
import { scratch } from "../cli/support.ts";
import { outline, setUp } from "../core/support.ts";
import { expectLibraryWhole, expectStoreWhole, historyOf } from "./expectations.ts";

const versions = readdirSync(import.meta.dirname).filter((name) => /^v\d+$/.test(name));

describe.each(versions)("what %s stored", (version) => {
  const { exported, events } = historyOf(version);

  test("holds every type of event", () => {
    expect(new Set(events.map(({ type }) => type)).size).toBeGreaterThanOrEqual(23);
  });

  test("opens whole from SQLite, and its unfinished turns go on", async () => {
    const path = join(scratch(), "store.db");
    copyFileSync(join(import.meta.dirname, version, "store.db"), path);
    await expectStoreWhole(sqliteStore(path), version);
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

test("a knowledge index that release 0.1.0 wrote opens whole", async () => {
  const path = join(scratch(), "knowledge.db");
  copyFileSync(join(import.meta.dirname, "0.1.0", "knowledge.db"), path);
  await expectLibraryWhole(sqliteIndex(path));
});
