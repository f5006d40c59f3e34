/** A resumed thread has no raw events, so its scripts are read from its file, one model call at a time. */
import { closeSync, constants, fstatSync, openSync, readSync, statSync } from "node:fs";
import { parseObject, splitLines } from "../agent/index.ts";
import { objectOf } from "../http/json.ts";
import type { Item } from "./protocol.ts";

export class RecordedScripts {
  readonly #path: string;
  #offset: number;
  #isInTurn = false;
  #items: Item[] = [];
  /** The script items of each model call that the file has whole. */
  readonly #calls: Item[][] = [];
  /** The calls that Codex has reported, and that have not been given yet. */
  #due = 0;
  readonly #read = splitLines(
    (line) => this.#take(line),
    () => {},
  );

  constructor(path: string) {
    this.#path = path;
    this.#offset = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** Codex has reported a model call, whose actions have ended. */
  expectCall(): void {
    this.#due++;
  }

  /** The items of the reported calls, as far as they are written. It blocks, so that they keep their place in the log. */
  catchUp(): Item[][] {
    if (this.#due === 0) return [];
    this.#read(this.#news());
    const calls = this.#calls.splice(0, this.#due);
    this.#due -= calls.length;
    return calls;
  }

  #take(line: string): void {
    const payload = objectOf(parseObject(line)?.payload);
    const { type, info } = payload;
    // History is added between turns, and may hold scripts too.
    if (type === "task_started" || type === "task_complete" || type === "turn_aborted")
      this.#isInTurn = type === "task_started";
    if (this.#isInTurn && (type === "custom_tool_call" || type === "custom_tool_call_output"))
      this.#items.push(payload as unknown as Item);
    if (type === "token_count" && info) this.#calls.push(this.#items.splice(0));
  }

  #news(): Buffer {
    let file: number | undefined;
    try {
      // A confined command could leave a link or a pipe in its place.
      file = openSync(this.#path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      const bytes = Buffer.alloc(Math.max(fstatSync(file).size - this.#offset, 0));
      const length = readSync(file, bytes, 0, bytes.length, this.#offset);
      this.#offset += length;
      return bytes.subarray(0, length);
    } catch {
      // The calls that a script makes are logged all the same.
      return Buffer.alloc(0);
    } finally {
      if (file !== undefined) closeSync(file);
    }
  }
}
