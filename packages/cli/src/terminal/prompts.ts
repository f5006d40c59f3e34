import { openSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { ReadStream } from "node:tty";
import type { OrchestratorOptions } from "@turnwise/core";
import type { Answer, ApprovalRequest, Question } from "@turnwise/transcript";
import { TRUST_WARNING, trustQuestion } from "../wording.ts";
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

async function approve(request: ApprovalRequest, signal: AbortSignal): Promise<Answer> {
  const trust = trustQuestion(request);
  const suggestions = trust ? [] : (request.suggestions ?? []);
  const lines = trust ? [trust, TRUST_WARNING] : describe(request);
  // A line break in a pattern would pass for another choice.
  const patterns = suggestions.map((match, index) => `  [${index + 1}] always allow ${match.replaceAll("\n", "\\n")}`);
  process.stderr.write(printable(`\n${[...lines, ...patterns].join("\n")}\n`));
  const choices = `[y]es, [a]lways in this conversation, ${patterns.length > 0 ? "a number, " : ""}[N]o`;
  const prompt = trust ? `Trust it? ${choices}: ` : `Allow? ${choices}, or type a reason to deny: `;
  const reply = (await read(prompt, signal)).trim();
  if (/^(y|yes|a|always)$/i.test(reply)) return { decision: "allow", remember: /^a/i.test(reply) };
  const match = /^\d+$/.test(reply) ? suggestions[Number(reply) - 1] : undefined;
  if (match) return { decision: "allow", remember: { match } };
  return { decision: "deny", reason: /^(n|no|\d*)$/i.test(reply) ? undefined : reply };
}

function describe({ tool, agent, actions, diffs = [], input, rule }: ApprovalRequest): string[] {
  const targets = actions.flatMap(({ effect, target, cwd }) =>
    target === undefined ? [] : `${effect}: ${target}${cwd && cwd !== process.cwd() ? `\nin: ${cwd}` : ""}`,
  );
  const saysAll = diffs.length > 0 || (actions.length > 0 && actions.every(({ effect }) => effect === "command"));
  return [
    `${agent ? `${agent}: ` : ""}${tool} needs your approval${rule ? ` (${rule})` : ""}.`,
    ...targets,
    ...diffs.map(({ patch }) => patch),
    ...(saysAll || input === undefined ? [] : [JSON.stringify(input, null, 2)]),
  ];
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
