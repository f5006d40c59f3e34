import { TurnwiseError } from "@turnwise/transcript";
import type { ToolContext } from "@turnwise/transcript/plugin";
import { withinDepth } from "../tool-result.ts";
import type { CallPort } from "./gate.ts";

const MAX_DATA_CHARACTERS = 1_000_000;

/** A call's `context.data`. `end` resolves once all is logged, in order, and rejects if a plugin refused some. */
export function dataWriter(port: CallPort): { data: ToolContext["data"]; end(): Promise<void> } {
  let written: Promise<unknown> = Promise.resolve();
  let isOpen = true;
  return {
    data(name, value) {
      if (!isOpen) return;
      const copy = checked(name, value);
      const { screenJson } = port;
      if (!screenJson) return port.data(name, copy);
      written = written.then(async () => port.data(name, await screenJson(copy)));
      written.catch(() => {});
    },
    async end() {
      isOpen = false;
      await written;
    },
  };
}

function checked(name: string, value: unknown): unknown {
  const invalid = (problem: string, remedy: string): Error =>
    new TurnwiseError({ code: "invalid-input", problem: `context.data() was given ${problem}.`, remedy });
  if (typeof name !== "string" || !/^[\w.:-]{1,64}$/.test(name))
    throw invalid("a name that is not usable", "Use up to 64 letters, digits and _ . : -");
  if (!withinDepth(value)) throw invalid("a value that has a cycle or is nested too deeply", "Give plain JSON.");
  const text = JSON.stringify(value) ?? "null";
  if (text.length > MAX_DATA_CHARACTERS)
    throw invalid(`${text.length} characters of JSON`, `Send at most ${MAX_DATA_CHARACTERS} at a time.`);
  return JSON.parse(text);
}
