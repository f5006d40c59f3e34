import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileTools } from "@turnwise/tools/fs";
import { expect, test } from "vitest";
import { call, folder } from "./support/harness.ts";

const names = [
  "app/(shop)/[...all]/page.tsx",
  "app/(shop)/a.ts",
  "app/[id]/b.js",
  "app/[[...any]]/c.ts",
  "app/shop.css",
  "cafe\u0301/d\u00A01.md",
  "top (1).md",
];

test.each([
  ["app/(shop)/**/*.tsx", [0]],
  ["**/(shop)/*.[jt]s", [1]],
  ["app/(shop)/[...all]/*", [0]],
  ["app/\\(shop\\)/*.ts", [1]],
  ["app/{(shop),[id]}/*.{ts,js}", [1, 2]],
  ["app/[[...any]]/*", [3]],
  ["*.@(css|js)", [2, 4]],
  ["* (1).md", [6]],
  ["caf\u00E9/d 1.*", [5]],
  ["ROOT/*.md", [6]],
  ["ROOT/app/(shop)/*.ts", [1]],
  ["LINK/**/*.js", [2]],
])("the glob %s finds its files, in listing and searching", async (written, found) => {
  const parent = folder(Object.fromEntries(names.map((name) => [`site [v2] {a,b}/${name}`, "word"])));
  const [root, link] = [join(parent, "site [v2] {a,b}"), join(parent, "link")];
  symlinkSync(root, link);
  const glob = written.replace("ROOT", root).replace("LINK", link);
  const tools = fileTools({ root, ripgrep: false });
  const expected = found.map((index) => names[index]).sort();
  expect((await call(tools, "fs_list", { glob })).output.split("\n")).toEqual(expected);
  const matches = (await call(tools, "fs_search", { glob, pattern: "word" })).output.split("\n");
  expect(matches.sort()).toEqual(expected.map((name) => `${name}:1:word`));
});

test("an absolute glob outside the root says how to write it", async () => {
  const { output } = await call(fileTools({ root: folder() }), "fs_list", { glob: join(folder(), "*") });
  expect(output).toMatch(/is outside .* relative/);
});

test.each([
  ["Shot 9.41\u202FAM.txt", "Shot 9.41 AM.txt"],
  ["Re\u0301sume\u0301s/a\u00A0b.txt", "R\u00E9sum\u00E9s/a b.txt"],
  ["d\u2019\u00E9cran\u200E.txt", "d'e\u0301cran.txt"],
])("%j is read and patched as %j, and rules see its real name", async (name, path) => {
  const cwd = folder({ [name]: "old" });
  const tools = fileTools();
  expect((await call(tools, "fs_read", { path }, { cwd })).output).toBe("old");
  const policy = [{ effect: "read", match: name, decision: "deny" } as const];
  expect((await call(tools, "fs_read", { path }, { cwd, policy })).status).toBe("denied");
  await call(tools, "fs_patch", { path, oldText: "old", newText: "new" }, { cwd });
  expect((await call(tools, "fs_write", { path, content: "lost" }, { cwd })).output).toMatch(
    /\\u[\dA-F]{4}.* looks the same/,
  );
  expect(readFileSync(join(cwd, name), "utf8")).toBe("new");
});

test("an exact name wins, and several look-alikes are spelled out", async () => {
  const tools = fileTools({ root: folder({ "a\u00A0b": "1", "a\u202Fb": "2" }) });
  expect((await call(tools, "fs_read", { path: "a\u202Fb" })).output).toBe("2");
  expect((await call(tools, "fs_read", { path: "a b" })).output).toContain('"a\\u00A0b", "a\\u202Fb"');
});

test("a look-alike of a secret, or of a link that leads out, is refused", async () => {
  const root = folder({ ".env": "KEY=1" });
  symlinkSync(folder({ a: "outside" }), join(root, "way\u00A0out"));
  expect((await call(fileTools({ root }), "fs_read", { path: ".e\u200Bnv" })).output).toContain("may hold secrets");
  expect((await call(fileTools({ root }), "fs_read", { path: "way out/a" })).output).toContain("is outside");
});
