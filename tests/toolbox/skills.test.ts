import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { skills } from "@turnwise/tools/skills";
import { expect, test } from "vitest";
import { call, folder } from "./support/harness.ts";
import { SAVED_FORMS } from "./support/samples.ts";

const skill = (frontMatter: string) => `---\n${frontMatter}\n---\n# Steps\n\n---\nRead the café's diff.\n`;
const PLAIN = skill('name: review\ndescription: "Use when: a diff needs eyes"');
const list = (cwd: string) => skills().list({ cwd });

async function callLoad(cwd: string, input: object, policy = [], folders?: string[]) {
  const tools = await skills({ folders }).tools?.([], { cwd, metadata: {}, notice() {} } as never);
  return call(tools ?? [], "skill_load", input, { cwd, policy });
}
const load = async (cwd: string, input: object) => (await callLoad(cwd, input)).output;

test.each<[string, string | Buffer]>([
  ...SAVED_FORMS.map(([form, save]): [string, Buffer] => [form, save(PLAIN)]),
  ["an unquoted colon", skill("name: review\ndescription: Use when: a diff needs eyes")],
  ["an unquoted colon and a second line", skill("description: Use when: a diff\n  needs eyes\nname: review")],
  ["a folded description", skill("name: review\ndescription: >\n  Use when: a diff\n  needs eyes")],
  ["no name", skill("description: 'Use when: a diff needs eyes'")],
  [
    "capitals, tabs and other fields",
    skill("Name: review\nDescription: 'Use when: a diff needs eyes'\nmetadata:\n\tversion: 1"),
  ],
  ["blank lines and trailing spaces", `\n\n${PLAIN.replace(/^---\n/, "--- \n\n")}\n\n`],
])("a skill saved with %s reads the same", async (_form, content) => {
  const cwd = folder({ ".agents/skills/review/SKILL.md": content });
  expect(await list(cwd)).toEqual({
    skills: [
      {
        name: "review",
        description: "Use when: a diff needs eyes",
        folder: join(cwd, ".agents/skills/review"),
        enabled: true,
      },
    ],
    problems: [],
  });
  expect(await load(cwd, { name: "review" })).toBe("# Steps\n\n---\nRead the café's diff.");
});

test.each([
  ["# Just text", "does not start with front matter"],
  ["---\nname: a", "no closing ---"],
  [skill("name: a"), "no description"],
  [skill("name: ../a\ndescription: b"), "its name is not"],
  [PLAIN, 'also named "review"'],
  [PLAIN + "x".repeat(300_000), "at most 256 KB"],
])("a malformed skill is reported and the rest load (%#)", async (content, reason) => {
  const found = await list(
    folder({ ".agents/skills/review/SKILL.md": PLAIN, ".agents/skills/wrong/SKILL.md": content }),
  );
  expect(found.skills.map(({ name }) => name)).toEqual(["review"]);
  expect(found.problems.map(({ message }) => message)).toEqual([expect.stringContaining(reason)]);
});

test("finds nested and linked skills once each, and notices an edit", async () => {
  const cwd = folder({
    ".agents/skills/team/review/skill.md": PLAIN,
    ".claude/skills/review/SKILL.md": skill("description: Hidden"),
  });
  symlinkSync(join(cwd, ".agents/skills"), join(cwd, ".agents/skills/team/loop"));
  symlinkSync(folder({ "SKILL.md": skill("description: Shared") }), join(cwd, ".claude/skills/shared"));
  const plugin = skills();
  const descriptions = async () => (await plugin.list({ cwd })).skills.map(({ description }) => description);
  expect(await descriptions()).toEqual(["Use when: a diff needs eyes", "Shared"]);
  writeFileSync(join(cwd, ".claude/skills/shared/SKILL.md"), skill("description: Edited since"));
  expect(await descriptions()).toEqual(["Use when: a diff needs eyes", "Edited since"]);
});

test("skill_load reads a skill's own files and no others", async () => {
  const cwd = folder({
    ".agents/skills/review/SKILL.md": PLAIN,
    ".agents/skills/review/references/list.md": "Check",
    "private.txt": "",
  });
  expect(await load(cwd, { name: "review" })).toContain("references/list.md");
  expect(await load(cwd, { name: "review", file: "references/list.md" })).toBe("Check");
  expect(await load(cwd, { name: "review", file: "../../../private.txt" })).toContain("is outside");
  expect(await load(cwd, { name: "other" })).toContain("Use one of: review");
});

test.each([
  [undefined, undefined, undefined, "a b"],
  [["a"], undefined, undefined, "a"],
  [["a"], { manual: true }, undefined, "a manual"],
  [["a"], { b: true }, { a: false }, "b"],
  [undefined, { "*": false }, ["b"], "b"],
])("defaults %j, conversation %j and turn %j leave on: %s", async (defaults, conversation, turn, expected) => {
  const cwd = folder({
    "a/SKILL.md": skill("description: A"),
    "b/SKILL.md": skill("description: B"),
    "manual/SKILL.md": skill("description: M\ndisable-model-invocation: true"),
  });
  const plugin = skills({ folders: ["."], defaults: (project) => (project.cwd === cwd ? defaults : []) });
  const found = await plugin.list({ cwd, metadata: { skills: conversation }, context: { skills: turn } });
  expect(found.skills.flatMap(({ name, enabled }) => (enabled ? [name] : [])).join(" ")).toBe(expected);
});

test("a choice that is mistyped is not passed over", async () => {
  const cwd = folder();
  expect((await skills().list({ cwd, context: { skills: ["reveiw"] } })).problems).toMatchObject([
    { code: "skill-unknown" },
  ]);
  await expect(skills().list({ cwd, context: { skills: "review" } })).rejects.toMatchObject({ code: "invalid-input" });
});

test.each([
  ["Post to the #releases channel", undefined],
  ["#releases: post there", undefined],
  ['"Ship it" or "Go"', undefined],
  ['"Ship it" starts a release', undefined],
  ["[beta] Ships {fast}", undefined],
  ["*Always* use it", undefined],
  ["!important & `quick` @ 100%", undefined],
  ["> 5 files changed", undefined],
  ["'It's for C# code'", "It's for C# code"],
  ['"Reads C:\\Users"', "Reads C:\\Users"],
  ['"Say \\"hi\\" to #all" # a comment', 'Say "hi" to #all'],
  ["Use when:\n  - a: one\n  #two is named", "Use when: - a: one #two is named"],
  ["\n\tStarts: below", "Starts: below"],
  ["Wrapped by an editor\nwith no indent\n# a comment", "Wrapped by an editor with no indent"],
  ["|\n  One: #1\n\n  Two", "One: #1 Two"],
])("the description %j is read whole", async (typed, read = typed) => {
  const content = skill(`description: ${typed}\nargument-hint: [a] [b]\ndisable-model-invocation: true # by hand only`);
  const cwd = folder({ ".agents/skills/a/SKILL.md": `\uFEFF${content.replaceAll("\n", "\r\n")}` });
  expect(await list(cwd)).toMatchObject({ skills: [{ description: read, enabled: false }], problems: [] });
});

test("a skill's file is judged as a read of where it really is", async () => {
  const outside = folder({ "notes.md": skill("description: Notes"), "key.txt": PLAIN, "own/SKILL.md": PLAIN });
  const cwd = folder({
    ".agents/skills/notes/a.md": "",
    ".agents/skills/key/a.md": "",
    ".agents/skills/b/SKILL.md": PLAIN,
  });
  symlinkSync(join(outside, "notes.md"), join(cwd, ".agents/skills/notes/SKILL.md"));
  symlinkSync(join(outside, "key.txt"), join(cwd, ".agents/skills/key/SKILL.md"));
  expect((await list(cwd)).problems).toMatchObject([{ message: expect.stringContaining("not Markdown") }]);
  expect((await callLoad(cwd, { name: "review" })).asked).toBeUndefined();
  expect((await callLoad(cwd, { name: "notes" })).asked?.actions).toEqual([
    { effect: "read", target: join(outside, "notes.md") },
  ]);
  const deny = [{ effect: "read", match: `${outside}/**`, decision: "deny" }];
  expect((await callLoad(cwd, { name: "notes" }, deny)).output).toContain("was denied");

  const named = await callLoad(cwd, { name: "review" }, [], [outside]);
  expect([named.status, named.asked]).toEqual(["completed", undefined]);
  expect((await callLoad(cwd, { name: "review" }, deny, [outside])).output).toContain("was denied");
});

test("an unknown option is refused", () => {
  expect(() => skills({ folder: ["a"] } as never)).toThrow('Did you mean "folders"?');
});
