import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const contents = `
  import { indexedDbCache } from "@turnwise/react/client";
  import * as idb from "idb-keyval";
  const text = "x".repeat(5000);
  globalThis.run = async () => {
    let now = 0;
    Date.now = () => ++now;
    // As version 0.1 stored them.
    const store = idb.createStore("chats", "entries");
    await idb.setMany([["old, read", text], ["old, unread", text]], store);
    const cache = indexedDbCache("chats", { maxBytes: 45_000 });
    for (let index = 0; index < 10; index++) {
      if ((await cache.get("old, read")) !== text) throw new Error("An entry in use was dropped");
      await cache.set("new " + index, text);
    }
    await cache.delete("new 9");
    return idb.keys(store);
  };`;

test("the browser's cache drops what was used longest ago, an earlier version's entries included", async () => {
  const stdin = { contents, resolveDir: inRepository("") };
  const { outputFiles } = await build({ stdin, conditions: ["@turnwise/source"], bundle: true, write: false });
  const browser = await chromium.launch({ executablePath: inRepository(".toolchain/chromium/chromium") });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const body = `<!doctype html><script>${outputFiles[0].text}</script>`;
  await page.route("**", (route) => route.fulfill({ contentType: "text/html", body }));
  await page.goto("http://localhost/");
  const kept = ["new 7", "new 8", "old, read"];
  expect(await page.evaluate("run()")).toEqual([...kept, ...kept.map((key) => [key])]);
});
