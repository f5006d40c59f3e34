/** Checks what a host hands in, before any of it is stored. */
import { MAX_DEPTH, withinDepth } from "@turnwise/tools/gate";
import type { Answer, Part, Settings } from "@turnwise/transcript";
import { checkOptionNames, type Optional } from "@turnwise/transcript/options";
import { invalidInput } from "./errors.ts";
import type { Input } from "./options.ts";

/** Text and base64 together. Hosted APIs refuse requests of about this size. */
const MAX_INPUT_CHARACTERS = 32_000_000;

export function toParts(input: Input): Part[] {
  const given: readonly Part[] = typeof input === "string" ? [{ type: "text", text: input }] : input;
  if (!Array.isArray(given))
    throw invalidInput("The input is neither a string nor a list of parts.", "Pass one of those.");
  const parts = given.map(checkPart).filter((part) => part.type !== "text" || part.text.trim() !== "");
  if (parts.length === 0)
    throw invalidInput("The input is empty.", "Send some text, or call continue() to go on without any.");
  const size = parts.reduce((sum, part) => sum + (part.type === "text" ? part.text : (part.data ?? "")).length, 0);
  if (size > MAX_INPUT_CHARACTERS) {
    throw invalidInput(
      `The input has ${size} characters, and the limit is ${MAX_INPUT_CHARACTERS}.`,
      "Send less, or ingest it as documents.",
    );
  }
  return parts;
}

export function checkPart(part: Part, index: number): Part {
  if (part?.type === "text" && typeof part.text === "string") return { type: "text", text: part.text };
  if ((part?.type === "image" || part?.type === "file") && typeof part.mediaType === "string") {
    const { type, mediaType, name, data, blob } = part;
    const base = { type, mediaType, ...(typeof name === "string" && { name }) };
    if (typeof data === "string" && !/[^\w+/=\s-]/.test(data)) return { ...base, data };
    if (data === undefined && typeof blob === "string") return { ...base, blob };
  }
  throw invalidInput(
    `Part ${index} of the input is malformed.`,
    'Use { type: "text", text } or { type: "image" | "file", mediaType, data }, with data in plain base64.',
  );
}

export function checkAnswer(answer: Answer): Answer {
  const { decision, reason, input, remember, answers, actor } = answer ?? {};
  const isPattern = typeof remember === "object" && typeof remember?.match === "string";
  const isTexts = (list: unknown): boolean => Array.isArray(list) && list.every((text) => typeof text === "string");
  const wellFormed =
    (decision === "allow" || decision === "deny") &&
    [reason, actor].every((text) => text === undefined || typeof text === "string") &&
    (!remember || remember === true || isPattern) &&
    (answers === undefined || (Array.isArray(answers) && answers.every(isTexts)));
  if (!wellFormed)
    throw invalidInput(
      "The answer is malformed.",
      'Use { decision: "allow" | "deny" }, with `answers: [["…"]]` for a question.',
    );
  const fields = { decision: true, reason: true, input: true, remember: true, answers: true, actor: true } as const;
  checkOptionNames<Omit<Answer, "output">>("An answer", answer, fields, "invalid-input");
  return toJson(
    {
      decision,
      reason,
      input,
      remember: isPattern ? { match: remember.match } : remember || undefined,
      answers,
      actor,
    },
    "The answer",
  );
}

export function checkSettings(settings: Optional<Settings> | undefined): void {
  const names = { effort: true, mode: true, temperature: true, maxOutputTokens: true, toolChoice: true } as const;
  checkOptionNames("`settings`", settings, names, "invalid-input");
}

export function checkId(id: string): string {
  if (typeof id === "string" && id !== "" && id.length <= 256 && id.isWellFormed() && !/\p{Cc}/u.test(id)) return id;
  throw invalidInput("The conversation id is not usable.", "Use 1 to 256 characters, with no control characters.");
}

export function checkCount(name: string, value: number | undefined, least: number): void {
  if (value === undefined || ((Number.isInteger(value) || value === Infinity) && value >= least)) return;
  throw invalidInput(`\`${name}\` is ${value}.`, `Use a whole number, ${least} or more.`);
}

/** A copy as any store would give it back. */
export function toJson<Value>(value: Value, what: string): Value {
  if (value === undefined) return value;
  try {
    if (withinDepth(value)) return JSON.parse(JSON.stringify(value));
  } catch {
    // Reported below, without the value, which may hold a secret.
  }
  throw invalidInput(`${what} is not plain JSON.`, `Leave out cycles and BigInts, and nest at most ${MAX_DEPTH} deep.`);
}
