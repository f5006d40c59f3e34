import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { expect, test } from "vitest";

test("the client and hooks are under 15 KB gzipped, with all that they import but React", async () => {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL("index.ts", import.meta.url))],
    conditions: ["@turnwise/source"],
    external: ["react"],
    format: "esm",
    jsx: "automatic",
    bundle: true,
    minify: true,
    write: false,
  });
  expect(outputFiles[0].text).toContain("/api/stream");
  expect(gzipSync(outputFiles[0].contents).length).toBeLessThan(15_000);
});
