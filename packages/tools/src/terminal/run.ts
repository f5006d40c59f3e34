import { type Launch, launch } from "@turnwise/process";
import type { ToolContext, ToolResult } from "@turnwise/transcript/plugin";
import { CappedOutput, clean } from "../process/output.ts";
import { toolResult } from "../tool-result.ts";

export const MAX_OUTPUT_CHARACTERS = 30_000;

/** Streamed output goes into the log, so it has a limit too. */
const MAX_STREAMED_CHARACTERS = 200_000;

export async function run(command: Launch, timeoutMs: number, { signal, progress }: ToolContext): Promise<ToolResult> {
  signal.throwIfAborted();
  const running = await launch(command);
  const output = new CappedOutput(MAX_OUTPUT_CHARACTERS);
  let room = MAX_STREAMED_CHARACTERS;
  for (const stream of [running.stdout, running.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => {
      output.add(text);
      if (room <= 0) return;
      progress(clean(text.slice(0, room)));
      room -= text.length;
      if (room <= 0) progress("\n[No more is streamed. The result will show how the output ends.]\n");
    });
  }
  const exit = await running.wait({ signal, timeoutMs });
  signal.throwIfAborted();

  const notes: string[] = [];
  if (exit.stopped) {
    notes.push(`Timed out after ${timeoutMs} ms and was ended. Raise \`timeoutMs\`, or run something shorter.`);
  } else {
    if (exit.code !== 0) notes.push(exit.signal ? `Ended by ${exit.signal}.` : `Exit code ${exit.code}.`);
    if (exit.leftovers) notes.push("What it left running was ended. Start and use a server within one command.");
  }
  const text = output.text("Filter the output, or send it to a file and read that in parts.").trimEnd();
  return toolResult({
    output: [text, ...notes.map((note) => `[${note}]`)].filter(Boolean).join("\n") || "[No output.]",
    isError: exit.stopped || exit.code !== 0,
    exitCode: exit.code,
  });
}
