// Runs each program in the docs that is followed by "It prints:", in an empty folder and with no variables but PATH.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, test } from "vitest";
import { compileCache } from "../compile-cache.ts";
import { pages, read, root } from "./pages.ts";

const programs = pages.flatMap((page) =>
  [...read(page).matchAll(/^```ts\n((?:(?!```).*\n)*)```\n\nIt prints:\n\n```text\n([\s\S]*?)^```/gm)].map(
    ([, code, printed], index) => ({ page, number: index + 1, code, printed }),
  ),
);
mkdirSync(join(root, ".toolchain"), { recursive: true });
const sources = mkdtempSync(join(root, ".toolchain", "programs-"));
const folders = realpathSync(mkdtempSync(join(tmpdir(), "turnwise-docs-")));
afterAll(() => {
  for (const folder of [sources, folders]) rmSync(folder, { recursive: true });
});

test.concurrent.for(programs)("$page: program $number prints what the page says", async (program, { expect }) => {
  const name = `${program.page.replaceAll("/", "_")}-${program.number}`;
  const [file, cwd, HOME] = [join(sources, `${name}.mts`), join(folders, name), join(folders, `${name}-home`)];
  writeFileSync(file, program.code);
  for (const folder of [cwd, HOME]) mkdirSync(folder);
  const env = { PATH: process.env.PATH, HOME, ...compileCache };
  const { stdout } = await promisify(execFile)(process.execPath, ["--conditions=@turnwise/source", file], { cwd, env });
  expect(stdout).toBe(program.printed);
});
