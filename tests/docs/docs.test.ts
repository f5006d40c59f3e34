import { spawnSync } from "node:child_process";
import { existsSync, globSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { pages, read, root } from "./pages.ts";

const withoutCode = (page) => read(page).replace(/^ *```[\s\S]*?^ *```/gm, "");

test("the code in the docs, and the type tests, compile", () => {
  mkdirSync(join(root, ".toolchain"), { recursive: true });
  const folder = mkdtempSync(join(root, ".toolchain", "docs-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const blocks = pages.flatMap((page) =>
    [...read(page).matchAll(/^ *```(tsx?)\n([\s\S]*?)^ *```/gm)].map(([, ending, code], index) => [
      `${page.replaceAll("/", "_")}-${index + 1}.${ending}`,
      code,
    ]),
  );
  expect(blocks.length).toBeGreaterThan(30);
  for (const [name, code] of blocks) writeFileSync(join(folder, name), `${code}\nexport {};\n`);
  const config = { extends: "../../tsconfig.json", include: [".", "../../tests/types/*.ts"], exclude: [] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  const { stdout, status } = spawnSync(join(root, "node_modules/.bin/tsc"), ["-p", folder], { encoding: "utf8" });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
}, 300_000);

test("every link between pages leads somewhere", () => {
  const anchors = (page) =>
    [...withoutCode(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...withoutCode(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(join(root, target)) && (!anchor || anchors(target).includes(anchor)) ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the manual's contents list every page", () => {
  const names = pages.flatMap((page) => /^docs\/(?!README)(.*)/.exec(page)?.[1] ?? []);
  expect(names.filter((name) => !read("docs/README.md").includes(`(${name})`))).toEqual([]);
});

test("every error code that is thrown has its row", () => {
  const sources = globSync("packages/*/src/**/*.ts", { cwd: root }).filter((path) => !path.includes(".test."));
  const thrown = sources.flatMap((path) =>
    [...read(path).matchAll(/new TurnwiseError\(\{\s*code: "([\w-]+)"/g)].map(([, code]) => code),
  );
  // `suspended` never leaves core.
  expect(
    [...new Set(thrown)].filter((code) => code !== "suspended" && !read("docs/errors.md").includes(`| \`${code}\``)),
  ).toEqual([]);
});
