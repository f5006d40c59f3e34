/** The policy files that make Gemini CLI ask about every call, and keep the user's own denials in force. */

import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";
import type { Needs } from "@turnwise/transcript/sandbox";
import type { Environment } from "../agent/index.ts";
import { listOf, objectOf } from "../http/json.ts";
import { geminiFolder } from "./gemini-files.ts";

/** Above all that Gemini's settings can allow, and above 950, which it takes for a saved "always allow". */
const ASK_PRIORITY = 951;
const TOP_USER_PRIORITY = 997;

/** Its fetch follows redirects past the gate, and its search gives the lines of files that may not be read. */
export const switchedOff: readonly string[] = ["web_fetch", "grep_search"];

/** Without `argsPattern`, commands that Gemini thinks safe run unasked. The last two keep plan mode read-only. */
const ownRules = String.raw`
[[rule]]
toolName = "*"
argsPattern = "."
decision = "ask_user"
priority = ${ASK_PRIORITY}

[[rule]]
toolName = ${JSON.stringify(switchedOff)}
decision = "deny"
priority = 999

[[rule]]
toolName = ["run_shell_command", "write_file", "replace"]
modes = ["plan"]
decision = "deny"
priority = 998

[[rule]]
toolName = ["write_file", "replace"]
argsPattern = '\x00"file_path":"[^"]+[\\/]plans[\\/]+[\w-]+\.md"'
modes = ["plan"]
decision = "ask_user"
priority = 999
`;

/** Its search runs at the vendor, where a sandbox does not see it. */
const noSearch = `
[[rule]]
toolName = "google_web_search"
decision = "deny"
priority = 999
`;

/** Writes the files to a private folder, which `--policy` puts in the place of the user's. */
export async function writePolicy(
  env: Environment,
  isConfined = false,
): Promise<{ args: string[]; env: Environment; needs: Needs; close(): Promise<void> }> {
  if (tmpdir().includes(",")) {
    // Gemini splits the flag's value at commas, and says nothing about a path that it does not find.
    const problem = `Gemini CLI would not load the policy from ${tmpdir()}, since that path has a comma.`;
    throw new TurnwiseError({ code: "policy-not-enforced", problem, remedy: "Set TMPDIR to another folder." });
  }
  const { parse, stringify } = await import("smol-toml");
  const theirs = await readPolicies(join(geminiFolder(env), "policies"), parse);
  const rule = behindGate(theirs.flatMap((file) => listOf(file.rule).map(objectOf)));
  const folder = await mkdtemp(join(tmpdir(), "turnwise-gemini-"));
  await writeFile(join(folder, "gate.toml"), ownRules, { mode: 0o600 });
  if (isConfined) await writeFile(join(folder, "sandbox.toml"), noSearch, { mode: 0o600 });
  // In a file apart, a rule that Gemini rejects cannot take ours with it.
  if (rule.length > 0) await writeFile(join(folder, "user.toml"), stringify({ rule }), { mode: 0o600 });
  // When a model call fails, Gemini writes the whole history to its temporary folder, for anyone to read.
  const temporary = join(folder, "tmp");
  await mkdir(temporary);
  return {
    args: ["--policy", folder],
    needs: { read: [folder] },
    env: { TMPDIR: temporary, TEMP: temporary, TMP: temporary },
    close: () => rm(folder, { recursive: true, force: true, maxRetries: 3 }),
  };
}

/** The user's rules in their own order, above ours. What they allow is asked about, so that it meets the gate. */
function behindGate(rules: JsonObject[]): JsonObject[] {
  const priorities = [...new Set(rules.map(({ priority }) => Number(priority)))].sort((a, b) => b - a);
  return rules.map((rule) => {
    const priority = Math.max(TOP_USER_PRIORITY - priorities.indexOf(Number(rule.priority)), ASK_PRIORITY + 1);
    if (rule.decision === "deny") return { ...rule, priority };
    const isNarrowed = rule.argsPattern || rule.commandPrefix || rule.commandRegex;
    return { ...rule, ...(!isNarrowed && { argsPattern: "." }), decision: "ask_user", priority };
  });
}

async function readPolicies(folder: string, parse: (text: string) => JsonObject): Promise<JsonObject[]> {
  const names = (await readdir(folder).catch(() => [])).filter((name) => name.endsWith(".toml"));
  return Promise.all(
    names.map(async (name) => {
      try {
        return parse(new TextDecoder().decode(await readFile(join(folder, name))));
      } catch (error) {
        const problem = `${join(folder, name)} could not be read: ${messageOf(error).split("\n")[0]}.`;
        throw new TurnwiseError({ code: "invalid-config", problem, remedy: "Correct the file, or remove it." });
      }
    }),
  );
}
