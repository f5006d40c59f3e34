import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { AgentHost, AuthorizeRequest } from "@turnwise/transcript/provider";
import { expect, onTestFinished, test } from "vitest";
import { InstructionReads } from "./instruction-files.ts";

type Files = Record<string, string | { link: string }>;

/** A host whose policy asks about what is outside `cwd` or is named like a secret. */
function project(files: Files, decision: "allow" | "deny" = "deny") {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "turnwise-instructions-")));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const cwd = join(root, "repo/app");
  for (const [name, content] of Object.entries<Files[string]>({
    ".env": "",
    "my_secret.pem": "",
    "../../home/key": "",
    ...files,
  })) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    if (typeof content === "string") writeFileSync(join(cwd, name), content);
    else symlinkSync(content.link, join(cwd, name));
  }
  const asked: unknown[] = [];
  const host: Partial<AgentHost> = {
    emit() {},
    async consult({ target = "" }) {
      const real = realpathSync(target);
      return real.startsWith(cwd) && !/\.(env|pem)$/.test(real) ? "allow" : "ask";
    },
    async authorize({ intent }: AuthorizeRequest) {
      asked.push(intent.title?.slice(root.length + 1).replaceAll("\\", "/"));
      return { decision };
    },
  };
  const reads = new InstructionReads(host as AgentHost);
  const load = () => reads.mayLoadAll({ cwd, names: ["CLAUDE.md", "rules"], importsFrom: join(root, "home") });
  return { cwd, asked, reads, load };
}

const env = "repo/app/.env";
const cases: [behaviour: string, files: Files, asked?: string][] = [
  ["plain text", { "CLAUDE.md": "Use @types/node, write to me@.env, and see @notes.txt.", "notes.txt": "" }],
  ["a monorepo's own file", { "../CLAUDE.md": "@docs/style.md", "../docs/style.md": "" }],
  ["a link to nothing", { "CLAUDE.md": { link: "gone" } }],
  ["imports that loop", { "CLAUDE.md": "@a/CLAUDE.md @b/CLAUDE.md", a: { link: "." }, b: { link: "." } }],
  ["a folder that links to itself", { "rules/a.md": "", "rules/again": { link: "." } }],
  ["a link out of the project", { "CLAUDE.md": { link: "../../home/key" } }, "home/key"],
  ["an import from home", { "CLAUDE.md": "@~/key" }, "home/key"],
  ["an import's import", { "CLAUDE.md": "@docs/a.md", "docs/a.md": "@../.env" }, env],
  ["an import in a folder of rules", { "rules/deep/a.md": "@../../.env" }, env],
  ["an import after a BOM, with CRLF", { "CLAUDE.md": "\uFEFF@.env\r\n" }, env],
  ...["@.env.", "@.env#top", "_@.env_", "**@.env**too", "[@.env](x)", "@a*@.env*"].map(
    (text): (typeof cases)[number] => [`an import written ${text}`, { "CLAUDE.md": text }, env],
  ),
  ["an emphasized name with an underscore", { "CLAUDE.md": "_@my_secret.pem_" }, "repo/app/my_secret.pem"],
];

test.each(cases)("judges %s", async (_behaviour, files, expected) => {
  const { load, asked } = project(files);
  expect([await load(), asked]).toEqual(expected ? [false, [expected]] : [true, []]);
});

test("asks about a file once in a session", async () => {
  const { load, asked, reads, cwd } = project({ "CLAUDE.md": "@.env", "sub/CLAUDE.md": { link: "../.env" } }, "allow");
  expect([await load(), await reads.mayLoad(join(cwd, "sub/CLAUDE.md"), cwd), asked]).toEqual([true, true, [env]]);
});
