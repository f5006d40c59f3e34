import { type ErrorCode, isTurnwiseError, messageOf, TurnwiseError } from "@turnwise/transcript";
import { listOf, numberOf, objectOf, parseJson, textOf } from "./json.ts";

/** Thrown by parsers and translators, which know no keys. The endpoint turns it into a `TurnwiseError`. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly body: unknown;

  /** `body` is the error as the service sent it, inside a stream or as a whole reply. */
  constructor(body: unknown) {
    super("The service reported an error.");
    this.body = body;
  }
}

/** Who failed, and how to keep secrets out of saying so. */
export interface Origin {
  label: string;
  keyRemedy: string;
  redact(text: string): string;
}

const overflow =
  /context[_ ](length|window|size|limit)|(prompt|input) (is )?too long|maximum allowed input length|range of input length|prompt exceeds max|token limit exceeded|n_keep.{0,40}n_ctx|too many (input )?tokens|token count.*exceeds|maximum (prompt|model) length|max_model_len|reduce the length|request_too_large|exceeded model token limit/i;
/** A signature that no longer holds, as after a change of account, or calls in a request that offers no tools. */
const badHistory =
  /invalid.{0,3}signature.{0,20}thinking|thinking.{0,80}cannot be modified|(corrupted|invalid) thought.signature|thought.signature is not valid|encrypted.content|toolConfig.{0,20}must be defined|without .?tools=?.? param|must define .?tools/i;
const badMedia =
  /(not support|n't support|unsupported|invalid|could not process|unable to process|failed to (load|decode)|too many|that support).{0,30}\b(images?|vision|pdf|mime type)|\b(image|pdf)s?(_url)?\b.{0,80}(not (supported|valid)|only supported|exceed|does not match|input should be)|not a multi-?modal|unknown variant .image_url|content must be a string/i;
/** As Ollama, OpenRouter, Groq, vLLM and llama.cpp say it. */
const noTools =
  /does not support tools|that support tool use|tool calling.? is not supported|tool choice requires --|tools param requires --/i;
const noCredit =
  /insufficient[_ ](quota|balance|credit|funds)|credit[_ ]balance|billing_error|usage[_ ]limit|spend[_ ]limit/i;
const badKey =
  /API_KEY_INVALID|api key (not valid|expired)|invalid[_ ]api[_ ]key|authentication_error|permission_error/i;
const noModel = /model_not_found|model.{0,120}(not found|not exist|decommissioned)|(invalid|unknown|valid) model/i;

const remedies: Partial<Record<ErrorCode, string>> = {
  "quota-exceeded": "Add credit or raise the account's limit, or use another provider.",
  "rate-limited": "Wait and try again, or name a fallback model.",
  overloaded: "Try again shortly, or name a fallback model.",
  "server-error": "Try again, or look at the service's status or log.",
  timeout: "Try again, or send less at once.",
  "context-overflow": "Send less, or use a model with a larger window.",
  "history-refused": "Use another model, or fork the conversation from before the refused message.",
  "media-refused": "Use a model that reads such attachments, or a smaller PNG or JPEG.",
  "tools-refused": "Use a model and server that take tools, or send the turn with `tools: []`.",
  "unknown-model": "Check the model's name against `app.models.list()`.",
  unsupported: "Use a model that can, or send the turn without it.",
  "bad-request": "Check the model's name, the settings and `baseURL`.",
};

/** `status` is absent for an error inside a stream, which may carry one of its own. */
export function refusalError(
  origin: Origin,
  body: unknown,
  { status, retryAfterMs }: { status?: number; retryAfterMs?: number } = {},
): TurnwiseError {
  const outer = objectOf(Array.isArray(body) ? body[0] : body);
  const error = outer.error ?? body;
  const fields = objectOf(error);
  const said = wordsOf(error);
  const labels = [fields.code, fields.type, fields.status, objectOf(fields.details).error_code];
  const clues = `${labels.map(textOf).join(" ")} ${said}`.slice(0, 2_000);
  const ownStatus = Number(fields.status_code ?? fields.code ?? fields.status);
  const anyStatus = status ?? (ownStatus >= 400 && ownStatus < 600 ? ownStatus : undefined);
  // OpenRouter's 402 names a wait when it is only the requests in flight that hold the credit.
  const code = anyStatus === 402 && retryAfterMs !== undefined ? "rate-limited" : classify(anyStatus, clues);
  // Redact first: a cut in the middle of a key would leave its start behind.
  const quoted = origin.redact(said).replace(/\s+/g, " ").trim().slice(0, 600).toWellFormed();
  const lead = `${origin.label} ${status ? `answered ${status}` : "reported an error"}`;
  return new TurnwiseError({
    code,
    problem: quoted ? `${lead}: ${quoted}${/[.!?]$/.test(quoted) ? "" : "."}` : `${lead}.`,
    remedy: remedies[code] ?? origin.keyRemedy,
    retryAfterMs: retryAfterMs ?? retryDelayIn(fields.details),
  });
}

function classify(status: number | undefined, clues: string): ErrorCode {
  if (status === 402 || noCredit.test(clues)) return "quota-exceeded";
  // Gemini's answer for a model that the plan does not include. No wait helps.
  if (status === 429 && /\blimit: 0\b(?!\.\d)/.test(clues)) return "quota-exceeded";
  // OpenAI's answer for a model that the project may not use.
  if (status === 403 && /\bmodel_not_found\b/.test(clues)) return "unknown-model";
  // Groq's answer for a prompt over the account's rate. The model's window has room for it.
  if (status === 413 && /rate_limit_exceeded|tokens per minute/i.test(clues)) return "rate-limited";
  // The key is good: it is this input that was turned away.
  if (status === 403 && /moderation|flagged|guardrail/i.test(clues)) return "bad-request";
  if (status === 401 || status === 403 || badKey.test(clues)) return "not-signed-in";
  if (status === 429) return "rate-limited";
  if (status === 413 || overflow.test(clues)) return "context-overflow";
  // Groq answers 400 when its model writes a malformed call. Another try often works.
  if (/\b(tool_use_failed|output_parse_failed)\b/.test(clues)) return "server-error";
  if (badHistory.test(clues)) return "history-refused";
  if (noTools.test(clues)) return "tools-refused";
  if (badMedia.test(clues)) return "media-refused";
  if (/rate[_ ]limit|RESOURCE_EXHAUSTED|throttlingException/i.test(clues)) return "rate-limited";
  if (status === 503 || status === 529 || status === 498 || /overloaded|serviceUnavailableException/i.test(clues))
    return "overloaded";
  if (status === 408 || status === 504) return "timeout";
  if (noModel.test(clues) || (status === 404 && /\bmodel:/.test(clues))) return "unknown-model";
  if (status === 501 || /does not support/i.test(clues)) return "unsupported";
  if (status === undefined)
    return /invalid[_ ](request|prompt|image)|validationException/i.test(clues) ? "bad-request" : "server-error";
  return status >= 500 ? "server-error" : "bad-request";
}

function wordsOf(error: unknown): string {
  if (typeof error === "string") return isHtml(error) ? "an HTML page, perhaps from a proxy" : error;
  const { message, detail, metadata } = objectOf(error);
  // OpenRouter says only "Provider returned error", and keeps the reason here.
  const upstream = textOf(objectOf(metadata).raw);
  return `${textOf(message) || textOf(detail) || JSON.stringify(error)} ${upstream}`;
}

export function isHtml(text: string): boolean {
  return /^\s*</.test(text);
}

/** Reads `retry-after-ms`, or `retry-after` as seconds or as a date. */
export function retryAfterIn(header: (name: string) => string | undefined): number | undefined {
  const milliseconds = numberOf(Number(header("retry-after-ms") || undefined));
  const value = header("retry-after");
  if (milliseconds !== undefined || !value) return milliseconds;
  return numberOf(Number.isNaN(Number(value)) ? Math.max(0, Date.parse(value) - Date.now()) : Number(value) * 1000);
}

/** Google puts the wait in the body, as `"retryDelay": "12.5s"`. */
function retryDelayIn(details: unknown): number | undefined {
  const delay = listOf(details).find((detail) => objectOf(detail).retryDelay);
  return numberOf(Number.parseFloat(textOf(objectOf(delay).retryDelay)) * 1000);
}

/** The window that an overflow's message names, as those of vLLM, llama.cpp, LM Studio and OpenRouter do. */
export function windowIn(error: unknown): number | undefined {
  if (!isTurnwiseError(error, "context-overflow")) return undefined;
  const named = /(?:maximum context length is|available context size \(|n_ctx:|context length of only) ?(\d+)/;
  return Number(named.exec(error.message)?.[1]) || undefined;
}

/** For `.catch()`. Anthropic and Google name a tool whose schema they refuse only by its place in the request. */
export function namingTool(tools: readonly { name: string }[]): (error: unknown) => never {
  return (error) => {
    if (!isTurnwiseError(error, "bad-request")) throw error;
    const tool = tools[Number(/(?:\btools\.|function_declarations\[)(\d+)/.exec(error.message)?.[1])];
    if (!tool) throw error;
    const problem = error.message.slice(0, -error.remedy.length).trimEnd();
    const remedy = `Correct the schema of the tool "${tool.name}", or leave it out of \`tools\`.`;
    throw new TurnwiseError({ code: "bad-request", problem, remedy });
  };
}

export function badResponse(problem: string): TurnwiseError {
  return new TurnwiseError({
    code: "bad-response",
    problem,
    remedy:
      "Check that `baseURL` is the API's root (it often ends in /v1), and that no proxy or sign-in page is in the way.",
  });
}

export function streamCut(problem = "The reply ended before the model had finished."): TurnwiseError {
  return new TurnwiseError({ code: "stream-cut", problem, remedy: "Try again, and check the server or proxy." });
}

/** The original is not kept as `cause`: an HTTP client's error may hold the request's headers. */
export function networkError(origin: Origin, error: unknown, answered: boolean): TurnwiseError {
  if (isTurnwiseError(error)) return error;
  const root = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  const code = textOf(objectOf(root).code);
  const reason = origin.redact(messageOf(root) || code);
  if (/^UND_ERR_(HEADERS|BODY)_TIMEOUT$/.test(code)) {
    return new TurnwiseError({
      code: "timeout",
      problem: `The \`fetch\` given for ${origin.label} timed out by its own limit.`,
      remedy: "Raise that limit, or leave `fetch` out.",
    });
  }
  if (answered) return streamCut(`The connection to ${origin.label} dropped in the middle of the reply (${reason}).`);
  return new TurnwiseError({
    code: "unreachable",
    problem: `Could not reach ${origin.label}: ${reason}.`,
    remedy: "Check that the server is running and that `baseURL` is right.",
  });
}

/** Parses a whole reply. */
export function parseReply(text: string): unknown {
  const value = parseJson(text);
  if (value === undefined) throw badResponse(`The reply is ${isHtml(text) ? "an HTML page, not JSON" : "not JSON"}.`);
  if (objectOf(value).error) throw new Refusal(value);
  return value;
}
