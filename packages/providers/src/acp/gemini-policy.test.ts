import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, onTestFinished, test, vi } from "vitest";
import { writePolicy } from "./gemini-policy.ts";

async function withPolicy(text: string) {
  const HOME = await mkdtemp(join(tmpdir(), "turnwise-"));
  onTestFinished(() => rm(HOME, { recursive: true }));
  await mkdir(join(HOME, ".gemini", "policies"), { recursive: true });
  await writeFile(join(HOME, ".gemini", "policies", "mine.toml"), text);
  return writePolicy({ HOME });
}

const rules = `# Mine
[[rule]]
toolName = "run_shell_command"
decision = "deny"
priority = 1
[[rule]]
toolName = "run_shell_command"
commandPrefix = "git"
decision = "allow"
priority = 999
[[rule]]
toolName = "write_file"
decision = "allow"
priority = 1
`;

test.each([rules, `\ufeff${rules.replaceAll("\n", "\r\n")}`])(
  "the user's rules keep their order, and allow nothing (%#)",
  async (text) => {
    const { args, close } = await withPolicy(text);
    onTestFinished(close);
    expect(parse(await readFile(join(String(args[1]), "user.toml"), "utf8")).rule).toEqual([
      { toolName: "run_shell_command", decision: "deny", priority: 996 },
      { toolName: "run_shell_command", commandPrefix: "git", decision: "ask_user", priority: 997 },
      { toolName: "write_file", argsPattern: ".", decision: "ask_user", priority: 996 },
    ]);
  },
);

test("a policy file that is not TOML is named", async () => {
  await expect(withPolicy("[[rule")).rejects.toMatchObject({
    code: "invalid-config",
    message: expect.stringContaining("mine.toml"),
  });
});

test("a temporary folder that Gemini would misread is refused", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const name of ["TMPDIR", "TEMP"]) vi.stubEnv(name, "/Doe, Jane");
  await expect(writePolicy({ HOME: "/nowhere" })).rejects.toMatchObject({ code: "policy-not-enforced" });
});
