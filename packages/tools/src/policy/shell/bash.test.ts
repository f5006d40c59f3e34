/** The policy's reading of a line against what Bash does with it. The only programs are stubs that record their arguments. */
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { Policy, type PolicyRule } from "../policy.ts";

describe.skipIf(process.platform === "win32")("against Bash", () => {
  const root = mkdtempSync(join(tmpdir(), "bash-"));
  const [bin, cwd, log] = [join(root, "bin"), join(root, "work"), join(root, "log")];
  for (const folder of [bin, cwd, log]) mkdirSync(folder);
  for (const name of ["safe", "risky"]) {
    writeFileSync(join(bin, name), `#!/bin/sh\nprintf '%s\\0' ${name} "$@" > '${log}'/$$\n`, { mode: 0o755 });
  }
  // A glob finds these.
  for (const name of ["push", "risky"]) writeFileSync(join(cwd, name), "");
  afterAll(() => rmSync(root, { recursive: true }));

  function run(line: string) {
    // With a pipe for its output, this waits for commands in the background too.
    const { stderr } = spawnSync("/bin/bash", ["--norc", "-c", line], {
      cwd,
      env: { PATH: bin, HOME: cwd },
      encoding: "utf8",
      input: "",
      timeout: 20_000,
    });
    const ran = readdirSync(log).map((name) => readFileSync(join(log, name), "utf8").split("\0").slice(0, -1));
    const made = readdirSync(cwd).filter((name) => name !== "push" && name !== "risky");
    for (const path of [...readdirSync(log).map((name) => join(log, name)), ...made.map((name) => join(cwd, name))])
      rmSync(path);
    return { ran, made, unknown: stderr.match(/.*command not found/g) ?? [] };
  }

  async function decision(rules: PolicyRule[], target: string) {
    const call = {
      conversationId: "c",
      turnId: "t",
      cwd,
      tool: "shell",
      input: {},
      actions: [{ effect: "command" as const, target }],
    };
    return (await new Policy(rules).decide(call, new Set())).decision;
  }

  const pieces = fc.constantFrom(
    ...[
      " ",
      " ",
      "\t",
      "\n",
      "\r",
      ";",
      "&",
      "&&",
      "|",
      "||",
      "|&",
      "(",
      ")",
      "{ ",
      " }",
      "!",
      "#",
      " #",
      "=",
      "~",
      "-",
    ],
    ...[
      "'",
      "'",
      '"',
      '"',
      "\\",
      "\\'",
      '\\"',
      "\\\n",
      " \\\n",
      "$",
      "$\\\n",
      "$'",
      "`",
      "$(",
      "${",
      "$[",
      "{",
      "}",
      ",",
      "*",
      "?",
      "[",
      "]",
    ],
    ...[
      ">",
      "<",
      " 2>&1",
      " >&2",
      " 2>/dev/null",
      " &>/dev/null",
      "</dev/null",
      ">&",
      "1",
      "2",
      "/dev/null",
      "<<",
      "<<<",
    ],
    ...["a", " a", "safe", "safe go ", "; safe go", "risky", "; risky", "; risky; #'", '; risky; #"', "'\\''"],
  );
  const soup = fc.array(pieces, { minLength: 1, maxLength: 7 }).map((parts) => `safe go ${parts.join("")}`);

  test("a line that a pattern allows runs nothing else and writes no file", { timeout: 120_000 }, async () => {
    const rules: PolicyRule[] = [{ effect: "command", match: "safe go *", decision: "allow" }];
    const lines = new Set([...(await fc.sample(soup, { seed: 16, numRuns: 1500 })), "safe go $\\\n'\\''; risky; #'"]);
    let allowed = 0;
    for (const line of lines) {
      if ((await decision(rules, line)) !== "allow") continue;
      allowed++;
      const { ran, made, unknown } = run(line);
      const others = ran.filter(([program, verb]) => program !== "safe" || verb !== "go");
      expect({ line, others, made, unknown }).toEqual({ line, others: [], made: [], unknown: [] });
    }
    expect(allowed).toBeGreaterThan(200);
  });

  test("however a denied command is spelled, if Bash runs it the rule finds it", { timeout: 120_000 }, async () => {
    const spelled = (word: string) =>
      fc.constantFrom(
        ...[
          word,
          `'${word}'`,
          `"${word}"`,
          `\\${word}`,
          `$'${word}'`,
          `$"${word}"`,
          `{${word},}`,
          `${word.slice(0, -1)}?`,
        ],
        ...[
          `${word[0]}''${word.slice(1)}`,
          `${word[0]}\\\n${word.slice(1)}`,
          `$\\\n'${word}'`,
          `[${word[0]}]${word.slice(1)}`,
        ],
      );
    const around = fc.constantFrom<(line: string) => string>(
      (line) => line,
      (line) => `A=1 ${line}`,
      (line) => `command ${line}`,
      (line) => `2>/dev/null ${line}`,
      (line) => `safe && ${line} 2>&1 | safe`,
      (line) => `safe "$(${line})"`,
      (line) => `eval '${line.replaceAll("'", "'\\''")}'`,
      (line) => `/usr/bin/env A=1 ${line}`,
    );
    const options = fc.constantFrom("", "-v", "-C a", "--dir=a -q", "-c a=b --no-pager");
    const program = fc.oneof(spelled("risky"), fc.constant(`${bin}/risky`));
    const rules: PolicyRule[] = [{ decision: "allow" }, { effect: "command", match: "risky push *", decision: "deny" }];
    const property = fc.asyncProperty(around, program, options, spelled("push"), async (wrap, ...words) => {
      const line = wrap(`${words.join(" ")} a`);
      expect(run(line).ran.some(([name, ...args]) => name === "risky" && args.includes("push"))).toBe(true);
      expect(await decision(rules, line)).toBe("deny");
    });
    await fc.assert(property, { seed: 16, numRuns: 150 });
  });
});
