import { TurnwiseError } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";

export type WireName = "chat" | "responses" | "anthropic" | "gemini" | "ollama";

/** A call that a reply makes. All but the first form take the name and arguments of a tool that the requester offers. */
export type Call =
  /** Sent as written. A string `input` is the raw text of the arguments, or a free-form tool's input. */
  | { name: string; input?: unknown; namespace?: string }
  | { shell: string }
  | { write: string; content: string }
  | { read: string }
  /** A host tool, under whatever prefix the agent gave it. */
  | { tool: string; input?: unknown };

export interface HttpFault {
  status: number;
  headers?: Record<string, string>;
  /** `message` and `code` go into the wire's own error shape. `body` replaces that. */
  message?: string;
  code?: string;
  body?: unknown;
}

/** One answer of the model. A string is short for `{ text }`. */
export type Reply = string | FullReply;

export interface FullReply {
  /** A list is sent one piece per delta. */
  text?: string | string[];
  reasoning?: string | string[];
  calls?: Call[];
  /** `cacheReadTokens` is a part of the input, and `reasoningTokens` of the output. Default: 10 in, 5 out. */
  usage?: ReplyUsage;
  finish?: "length" | "refusal";
  /** The wait before each frame. */
  delayMs?: number;
  /** Sends the content, then keeps the stream open until `release()`, or until this promise settles. */
  hold?: true | Promise<unknown>;
  /**
   * After the content, `cut` destroys the socket, `no-finish` ends the body and `stall` goes silent (with no content,
   * before the first byte). `html` answers 200 with a web page.
   */
  fault?: HttpFault | "cut" | "no-finish" | "stall" | "html";
}

export interface ReplyUsage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens?: number;
  reasoningTokens?: number;
}

/** A request, in the same form whatever wire it came on. */
export interface ScriptRequest {
  wire: WireName | "fake";
  model: string;
  /** Every system and developer message, joined. */
  instructions: string;
  messages: Message[];
  /** The last thing that the user said, without the reminders that an agent adds. */
  prompt: string;
  /** The tool results since the last assistant message. */
  results: Extract<Message, { role: "tool" }>[];
  tools: string[];
  /** How many images the whole history holds. */
  images: number;
  /** Aborts when the requester gives up. On the server, also once the answer is complete. */
  signal: AbortSignal;
  /** A fake's `body` is what core gave it. */
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into vendor bodies, and a wrong guess fails the test.
  raw: { path: string; headers: Record<string, string | string[] | undefined>; body: any };
}

/** A list gives one reply per request. If it ends with a fault, that fault repeats, so that retries meet it too. */
export type Script = readonly Reply[] | ((request: ScriptRequest) => Reply | Promise<Reply>);

export const defaultUsage: ReplyUsage = { inputTokens: 10, outputTokens: 5 };

/** The reply to the request with this index. */
export async function replyTo(script: Script, request: ScriptRequest, index: number): Promise<FullReply> {
  const reply = typeof script === "function" ? await script(request) : (script[index] ?? lastingFault(script));
  if (reply !== undefined) return typeof reply === "string" ? { text: reply } : reply;
  throw new TurnwiseError({
    code: "bad-request",
    problem: `The script has no reply for request ${index + 1}.`,
    remedy: "Add one, or write the script as a function.",
  });
}

function lastingFault(replies: readonly Reply[]): Reply | undefined {
  const last = replies.at(-1);
  return typeof last === "object" && last.fault ? last : undefined;
}

export function piecesOf(text: string | string[] | undefined): string[] {
  return [text ?? []].flat().filter((piece) => piece !== "");
}

const reminder = /^\s*<(system-reminder|environment_context|session_context)>/;

/** The fields of a request that follow from its messages. */
export function summarize(messages: Message[]): Pick<ScriptRequest, "messages" | "prompt" | "results" | "images"> {
  let prompt = "";
  let results: ScriptRequest["results"] = [];
  let images = 0;
  for (const message of messages) {
    if (message.role === "assistant") {
      results = [];
      continue;
    }
    if (message.role === "tool") results.push(message);
    const parts = message.role === "user" ? message.parts : (message.attachments ?? []);
    images += parts.filter(({ type }) => type === "image").length;
    const said = parts.flatMap((part) => (part.type === "text" && !reminder.test(part.text) ? [part.text] : []));
    if (said.length > 0) prompt = said.join("\n");
  }
  return { messages, prompt, results, images };
}
