import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { type JSONRPCMessage, JSONRPCMessageSchema } from "@modelcontextprotocol/sdk/types.js";
import { environmentWithoutSecrets } from "../process/environment.ts";
import { CappedOutput } from "../process/output.ts";
import { type Running, settlesWithin, start } from "../process/start.ts";
import type { MCPCommand } from "./targets.ts";

const MAX_MESSAGE_CHARACTERS = 64_000_000;
const EXIT_GRACE_MS = 500;

/** The SDK's own transport ends only the program that it started, which for `npx` or `uvx` is just a wrapper. */
export class ProcessTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** What the server printed that was not a message. */
  readonly diagnostics = new CappedOutput(2000);
  readonly #target: MCPCommand;
  #running: Promise<Running> | undefined;
  #unfinished = "";

  constructor(target: MCPCommand) {
    this.#target = target;
  }

  async start(): Promise<void> {
    const { command, args = [], cwd, env } = this.#target;
    this.#running = start({ command, args, cwd, env: { ...environmentWithoutSecrets(), ...env }, input: true });
    const { stdout, stderr, exited } = await this.#running;
    stdout.setEncoding("utf8").on("data", (text: string) => this.#receive(text));
    stderr.setEncoding("utf8").on("data", (text: string) => this.diagnostics.add(text));
    void exited.then(({ code, signal }) => {
      this.diagnostics.add(`\nIt exited with ${signal ?? `code ${code}`}.`);
      this.onclose?.();
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    (await this.#running)?.stdin?.write(`${JSON.stringify(message)}\n`);
  }

  async close(): Promise<void> {
    const running = await this.#running?.catch(() => undefined);
    if (!running) return;
    running.stdin?.end();
    if (!(await settlesWithin(running.exited, EXIT_GRACE_MS))) await running.stop();
  }

  #receive(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#unfinished + lines[0];
    this.#unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const message = parse(line);
      if (message) this.onmessage?.(message);
      else this.diagnostics.add(`${line}\n`);
    }
    if (this.#unfinished.length <= MAX_MESSAGE_CHARACTERS) return;
    this.#unfinished = "";
    this.diagnostics.add("\nIt sent a message of over 64 MB.");
    void this.close();
  }
}

function parse(line: string): JSONRPCMessage | undefined {
  try {
    return JSONRPCMessageSchema.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}
