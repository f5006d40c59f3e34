import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import type { Needs } from "@turnwise/transcript/sandbox";
import { z } from "zod";
import {
  type AgentOptions,
  agentError,
  parseObject,
  type Subprocess,
  startProcess,
  type WaitOptions,
} from "../agent/index.ts";
import type { Dialect } from "./dialects.ts";
import * as wire from "./wire.ts";

const chunk = z.object({ index: z.number(), count: z.number(), data: z.string() });

/** Joins the pieces in which Oh My Pi sends a frame of over 1 MB. They arrive in order, with nothing in between. */
export function joinChunks(onFrame: (frame: JsonObject) => void): (frame: JsonObject) => void {
  let pieces: Buffer[] = [];
  return (frame) => {
    if (frame.type !== "rpc_chunk") return onFrame(frame);
    const { index, count, data } = chunk.parse(frame);
    pieces.push(Buffer.from(data, "base64"));
    if (index < count - 1) return;
    const whole = parseObject(Buffer.concat(pieces).toString());
    pieces = [];
    if (whole) onFrame(whole);
  };
}

/** One agent process: commands with their replies, and a stream of other frames. */
export class Rpc {
  readonly process: Subprocess;
  readonly dialect: Dialect;
  /** Gets every frame but the reply that a command is waiting for. */
  onFrame: (frame: JsonObject) => void = () => {};
  readonly #waiting = new Map<string, string>();
  #count = 0;

  static async start(
    dialect: Dialect,
    options: AgentOptions,
    args: string[],
    cwd: string,
    needs?: Needs,
  ): Promise<Rpc> {
    // Our gate replaces Oh My Pi's own prompts, which name no call and do not cover sub-agents.
    const own = dialect.id === "omp" ? ["--no-title", "--approval-mode", "yolo"] : [];
    return new Rpc(
      dialect,
      await startProcess(dialect.program, options, { args: ["--mode", "rpc", ...own, ...args], cwd, needs }),
    );
  }

  private constructor(dialect: Dialect, process: Subprocess) {
    this.dialect = dialect;
    this.process = process;
    process.listen(joinChunks((frame) => this.#settle(frame) || this.onFrame(frame)));
    if (dialect.id === "omp") process.send({ type: "negotiate_protocol", protocolVersion: 2 });
  }

  async request(type: string, fields: JsonObject = {}, options?: WaitOptions): Promise<unknown> {
    const id = `turnwise-${++this.#count}`;
    this.#waiting.set(id, type);
    try {
      return await this.process.request(id, { id, type, ...fields }, options);
    } finally {
      this.#waiting.delete(id);
    }
  }

  /** Pi has no greeting, so the first reply to this also says that it is ready. */
  async state(options?: WaitOptions): Promise<wire.State> {
    return this.#read(wire.state, await this.request("get_state", {}, options));
  }

  async models(): Promise<z.infer<typeof wire.model>[]> {
    return this.#read(z.object({ models: z.array(wire.model) }), await this.request("get_available_models")).models;
  }

  /** The error for a failure in the agent's words. */
  error(message: unknown): TurnwiseError {
    return agentError(this.dialect.program, { message: this.process.redact(String(message)) });
  }

  #settle(frame: JsonObject): boolean {
    if (frame.type !== "response") return false;
    // Oh My Pi leaves the id off its reply to a command that it does not know.
    const id = frame.id ?? [...this.#waiting].find(([, type]) => type === frame.command)?.[0];
    if (typeof id !== "string" || !this.#waiting.delete(id)) return false;
    if (frame.success) this.process.replies.resolve(id, frame.data);
    else this.process.replies.reject(id, this.error(frame.error));
    return true;
  }

  #read<Schema extends z.ZodType>(schema: Schema, data: unknown): z.infer<Schema> {
    const { data: value, error } = schema.safeParse(data);
    if (!error) return value;
    const { name, testedVersion } = this.dialect.program;
    const problem = `${name} sent a reply that could not be read.`;
    throw new TurnwiseError({ code: "bad-response", problem, remedy: `Try version ${testedVersion}.`, cause: error });
  }
}
