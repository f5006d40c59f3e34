import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { type JSONRPCMessage, JSONRPCMessageSchema } from "@modelcontextprotocol/sdk/types.js";
import { environmentWithoutSecrets, launch, parseObject, type RunningProgram, splitLines } from "@turnwise/process";
import { CappedOutput } from "../process/output.ts";
import type { MCPCommand } from "./targets.ts";

const MAX_MESSAGE_CHARACTERS = 64_000_000;
const EXIT_GRACE_MS = 500;

/** The SDK's own transport ends only the program that it started, which for `npx` or `uvx` is just a wrapper. */
export class ProcessTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** What the server printed that was not a message. */
  readonly #printed = new CappedOutput(2000);
  #ending = "";
  readonly #target: MCPCommand;
  #running: Promise<RunningProgram> | undefined;

  constructor(target: MCPCommand) {
    this.#target = target;
  }

  /** Sentences on what the server printed and how it ended. */
  get diagnostics(): string {
    const printed = this.#printed.text().trim();
    return printed ? `It printed:\n${printed}\n${this.#ending}` : this.#ending;
  }

  async start(): Promise<void> {
    const { command, args = [], cwd, env } = this.#target;
    this.#running = launch({ command, args, cwd, env: { ...environmentWithoutSecrets(), ...env }, input: true });
    const { stdout, stderr, exited } = await this.#running;
    stdout.on(
      "data",
      splitLines(
        (line) => this.#receive(line),
        () => this.#overflow(),
        MAX_MESSAGE_CHARACTERS,
      ),
    );
    stderr.setEncoding("utf8").on("data", (text: string) => this.#printed.add(text));
    void exited.then(({ code, signal }) => {
      this.#ending ||= `It exited with ${signal ?? `code ${code}`}.`;
      this.onclose?.();
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    (await this.#running)?.stdin?.write(`${JSON.stringify(message)}\n`);
  }

  async close(): Promise<void> {
    const running = await this.#running?.catch(() => undefined);
    await running?.stop(EXIT_GRACE_MS);
  }

  #receive(line: string): void {
    const { data: message } = JSONRPCMessageSchema.safeParse(parseObject(line));
    if (message) this.onmessage?.(message);
    else this.#printed.add(`${line}\n`);
  }

  #overflow(): void {
    this.#ending = "It sent a message of over 64 MB.";
    void this.close();
  }
}
