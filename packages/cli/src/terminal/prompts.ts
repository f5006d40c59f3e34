import { openSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { ReadStream } from "node:tty";
import type { OrchestratorOptions } from "@turnwise/core";
import type { Answer, ApprovalRequest, Question } from "@turnwise/transcript";
import { printable } from "./text.ts";

/** Approvals and questions on the terminal, one at a time. With no terminal they are refused, unless `yes` approves. */
export function terminalHooks({ yes }: { yes?: boolean }): Pick<OrchestratorOptions, "approve" | "ask"> {
  const attended = process.stderr.isTTY;
  let line: Promise<unknown> = Promise.resolve();
  const inTurn = <Value>(work: () => Promise<Value>): Promise<Value> => {
    const result = line.then(work);
    line = result.catch(() => {});
    return result;
  };
  return {
    approve(request, { signal }) {
      if (yes) return { decision: "allow", actor: "--yes" };
      if (!attended) return { decision: "deny", reason: "There is no terminal to ask on. Run with --yes to approve." };
      return inTurn(() => approve(request, signal));
    },
    ask({ questions }, { signal }) {
      if (!attended) return undefined;
      return inTurn(async () => {
        const answers: string[][] = [];
        for (const question of questions) answers.push(await answer(question, signal));
        return answers;
      });
    },
  };
}

async function approve({ tool, agent, actions, diffs, input }: ApprovalRequest, signal: AbortSignal): Promise<Answer> {
  const targets = actions.flatMap(({ effect, target }) => (target === undefined ? [] : `${effect}: ${target}`));
  const details = [...targets, ...(diffs?.map(({ patch }) => patch) ?? [])];
  const shown =
    actions.every(({ effect }) => effect === "command") || diffs?.length
      ? details
      : [...details, JSON.stringify(input, null, 2)];
  process.stderr.write(printable(`\n${agent ? `${agent}: ` : ""}${tool} needs your approval.\n${shown.join("\n")}\n`));
  const reply = (
    await read("Allow? [y]es, [a]lways in this conversation, [N]o, or type a reason to deny: ", signal)
  ).trim();
  if (/^(y|yes|a|always)$/i.test(reply)) return { decision: "allow", remember: /^a/i.test(reply) };
  return { decision: "deny", reason: /^(n|no|)$/i.test(reply) ? undefined : reply };
}

async function answer({ text, options = [] }: Question, signal: AbortSignal): Promise<string[]> {
  process.stderr.write(
    printable(`\n${[text, ...options.map(({ label }, index) => `  ${index + 1}. ${label}`)].join("\n")}\n`),
  );
  const reply = (await read("> ", signal)).trim();
  const chosen = reply.split(/[\s,]+/).map((number) => options[Number(number) - 1]?.label);
  return chosen.every((label) => label !== undefined) ? chosen : [reply];
}

/** Reads from the terminal itself, since stdin may be a pipe. */
async function read(prompt: string, signal: AbortSignal): Promise<string> {
  const input = process.stdin.isTTY
    ? process.stdin
    : new ReadStream(openSync(process.platform === "win32" ? "CONIN$" : "/dev/tty", "r"));
  // With the terminal left in its usual mode, Ctrl+C stays a signal.
  const lines = createInterface({ input, output: process.stderr, terminal: false });
  try {
    return await Promise.race([
      lines.question(prompt, { signal }),
      new Promise<string>((resolve) => lines.once("close", () => resolve(""))),
    ]);
  } finally {
    lines.close();
    if (input !== process.stdin) input.destroy();
  }
}
