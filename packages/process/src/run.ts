import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Asking } from "@turnwise/transcript/provider";
import type { Program, ProgramOptions } from "./options.ts";
import { startProcess } from "./subprocess.ts";
import { settlesWithin } from "./wait.ts";

/**
 * Runs the program to its end, or for 30 s, when `exitCode` is `null`. Only `stderr` is redacted. It runs in an empty
 * folder, since some programs load code and settings from wherever they start.
 */
export async function runProgram(
  program: Program,
  options: ProgramOptions & Asking & { isProbe?: boolean | undefined },
  args: string[],
  signal?: AbortSignal,
): Promise<{ exitCode: number | null; stdout: string; stderr: string }> {
  const cwd = await mkdtemp(join(tmpdir(), "turnwise-"));
  try {
    const running = await startProcess(program, options, { args, cwd, graceMs: 0 });
    let stdout = "";
    running.child.stdout.setEncoding("utf8").on("data", (text: string) => {
      if (stdout.length < 2 ** 24) stdout += text;
    });
    running.child.stdin.end();
    const stop = (): void => void running.close();
    signal?.addEventListener("abort", stop);
    if (!signal?.aborted) await settlesWithin(running.exited, 30_000);
    signal?.removeEventListener("abort", stop);
    const { exitCode } = running.child;
    await running.close();
    signal?.throwIfAborted();
    const ending = await running.exited;
    if (ending.code === "timeout") throw ending;
    return { exitCode, stdout, stderr: running.diagnostics };
  } finally {
    await rm(cwd, { recursive: true, force: true, maxRetries: 3 });
  }
}
