import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { fakeModel } from "@turnwise/testing";
import { expect, test } from "vitest";
import { scratch, start, turnwise } from "./support.ts";

test("conversations are listed, searched, shown, exported and deleted", async () => {
  const cwd = scratch();
  const data = join(cwd, ".data");
  const app = new Orchestrator({
    providers: [fakeModel(["Zanzibar \u001b[2J is warm.", "Sure."])],
    store: sqliteStore(join(data, "conversations.db")),
  });
  await app.conversation({ id: "trip" }).send("Where to?").text();
  await app.conversation({ id: "job" }).send("Mend my Résumé").text();
  const exported = await app.conversation({ id: "trip" }).export();
  await app.close();
  const cli = (...args) => start([...turnwise, ...args], { cwd });

  expect(await cli("list", "--limit", "1")).toMatchObject({
    stdout: expect.stringMatching(/^ID .*\njob +\d{4}-\d\d-\d\d \d\d:\d\d +idle +Mend my Résumé\n$/),
    stderr: expect.stringContaining("Raise --limit"),
  });
  expect(JSON.parse((await cli("list", "--search", "WARM zanzibar", "--json")).stdout)).toMatchObject([{ id: "trip" }]);
  expect((await cli("show", "trip")).stdout).toMatch(/> Where to\?.*Zanzibar \\u001b\[2J is warm/s);
  expect((await cli("export", "trip")).stdout).toBe(exported);
  expect(JSON.parse((await cli("delete", "trip", "--json")).stdout)).toEqual({ id: "trip", deleted: true, left: [] });
  const files = readdirSync(data).filter((name) => name.startsWith("conversations.db"));
  expect(files.filter((name) => /zanzibar/i.test(readFileSync(join(data, name), "latin1")))).toEqual([]);
  expect(await cli("show", "trip", "--json")).toMatchObject({ code: 1, stderr: expect.stringContaining("not-found") });
});
