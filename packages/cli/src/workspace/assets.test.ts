import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readAsset } from "./assets.ts";

test("a preview reads styles, scripts and pictures in its folder, and nothing else", async () => {
  const root = mkdtempSync(join(tmpdir(), "turnwise-assets-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const site = join(root, "site");
  mkdirSync(join(site, ".private"), { recursive: true });
  for (const path of ["outside.js", "site/a.css", "site/notes.txt", "site/.private/b.js"])
    writeFileSync(join(root, path), "hi");
  symlinkSync(join(root, "outside.js"), join(site, "out.js"));
  symlinkSync(join(site, "notes.txt"), join(site, "notes.css"));
  expect(await readAsset(site, "a.css")).toBe(btoa("hi"));
  for (const path of ["../outside.js", "out.js", "notes.txt", "notes.css", ".private/b.js", "none.js"])
    await expect(readAsset(site, path), path).rejects.toMatchObject({ code: "not-found" });
});
