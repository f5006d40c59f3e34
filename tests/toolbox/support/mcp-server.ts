/** A small MCP server with the faults that real ones have. Run as a program, it speaks on stdio. */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { PNG } from "./samples.ts";

// biome-ignore lint/suspicious/noExplicitAny: messages are read as loosely as they are written
export type Message = Record<string, any>;

const { TOKEN } = process.env;
const tool = (name: string, inputSchema: unknown = { type: "object" }) => ({ name, description: name, inputSchema });
const text = (value: unknown) => ({ content: [{ type: "text", text: String(value) }] });

export function scriptedMCP() {
  const extra: string[] = [];
  const seen: Message[] = [];
  const waiting = new Map<unknown, (result: unknown) => void>();

  async function run({ name, arguments: input, _meta }: Message, send: (message: Message) => void) {
    switch (name) {
      case "reply":
        if (input.release) waiting.get("hang")?.(text("released"));
        return input;
      case "grow":
        extra.push("grown");
        send({ method: "notifications/tools/list_changed" });
        return text("grew");
      case "hang":
        send({
          method: "notifications/progress",
          params: { progressToken: _meta.progressToken, progress: 1, total: 2 },
        });
        return new Promise((resolve) => waiting.set("hang", resolve));
      case "ask": {
        const id = `question-${seen.length}`;
        send({ id, method: "elicitation/create", params: input });
        return text(JSON.stringify(await new Promise((resolve) => waiting.set(id, resolve))));
      }
      case "seen":
        return text(seen.map(({ method }) => method));
      case "environment":
        return text(JSON.stringify(process.env));
      case "spawn":
        return text(spawn(process.execPath, ["-e", "setTimeout(() => {}, 300_000)"], { stdio: "ignore" }).pid);
      case "die":
        console.error(`Bad token ${TOKEN}`);
        return process.exit(7);
      default:
        return { content: [{ type: "image", mimeType: "image/jpeg", data: PNG.toString("base64") }] };
    }
  }

  async function handle(message: Message, write: (message: Message) => void) {
    const send = (body: Message) => write({ jsonrpc: "2.0", ...body });
    const { id, method, params } = message;
    seen.push(message);
    if (!method) return waiting.get(id)?.(message.result);
    if (id === undefined) return;
    if (method === "initialize") {
      const { protocolVersion } = params;
      const serverInfo = { name: "scripted", version: "1" };
      return send({
        id,
        result: { protocolVersion, serverInfo, capabilities: { tools: {} }, instructions: "Be brief." },
      });
    }
    if (method === "tools/list") {
      const first = ["reply", "grow", "hang", "ask", "seen", "environment", "spawn", "die"].map((name) => tool(name));
      const pythonPattern = { type: "object", properties: { a: { type: "string", pattern: "(?P<a>x)" } } };
      const second = [
        tool("picture", pythonPattern),
        tool("broken", { type: "array" }),
        ...extra.map((name) => tool(name)),
      ];
      // The cursor never advances.
      return send({ id, result: { tools: params?.cursor ? second : first, nextCursor: "more" } });
    }
    send({ id, result: method === "tools/call" ? await run(params, send) : {} });
  }

  return { handle, seen };
}

if (process.argv[1] === import.meta.filename) {
  const { handle } = scriptedMCP();
  console.log("A banner that is not JSON");
  createInterface({ input: process.stdin }).on("line", (line) => {
    void handle(JSON.parse(line), (message) => console.log(JSON.stringify(message)));
  });
}
