/** Gemini's generateContent. Models from Gemini 3 on require their thought signatures back. */
import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import {
  type Answer,
  badToolNames,
  type Json,
  media,
  newId,
  runsOf,
  sign,
  sse,
  textOf,
  toolMessage,
  type Wire,
} from "./wire.ts";

const statuses: Record<number, string> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  503: "UNAVAILABLE",
  504: "DEADLINE_EXCEEDED",
};

/** Google documents these for calls that Gemini did not make. */
const placeholders = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];

export const gemini: Wire = {
  name: "gemini",
  streamType: "text/event-stream",
  read,
  violations,
  stream: (answer) => ({
    content: outputsOf(answer).map((part) =>
      sse({ candidates: [{ content: { role: "model", parts: [part] }, index: 0 }] }),
    ),
    ending: [sse(finished(answer, [{ text: "" }]))],
  }),
  whole: (answer) => finished(answer, outputsOf(answer)),
  error: (code, message, status) => ({ error: { code, message, status: status ?? statuses[code] ?? "INTERNAL" } }),
};

const fieldOf = (parts: Json[], field: string): Json[] => parts.flatMap((part) => part[field] ?? []);
const declarationsOf = (body: Json): Json[] => fieldOf(body.tools ?? [], "functionDeclarations");

function read(body: Json): ReturnType<Wire["read"]> {
  const messages: Message[] = [];
  // Ids are optional on this wire, where a result is matched to its call by order.
  let unanswered: string[] = [];
  for (const { role, parts = [] } of body.contents) {
    if (role === "model") {
      const calls = fieldOf(parts, "functionCall").map(({ id, name, args }, index) => ({
        id: id ?? `call-${messages.length}-${index}`,
        name,
        input: args ?? {},
      }));
      const reasoning = textOf(parts.filter((part: Json) => part.thought));
      const text = fieldOf(
        parts.filter((part: Json) => !part.thought),
        "text",
      ).join("");
      unanswered = calls.map(({ id }) => id);
      messages.push({ role: "assistant", text, calls, ...(reasoning && { reasoning }) });
      continue;
    }
    for (const { id, response, parts: attached = [] } of fieldOf(parts, "functionResponse")) {
      const value = response.error ?? response.output ?? response;
      const text: Part = { type: "text", text: typeof value === "string" ? value : JSON.stringify(value) };
      const next = unanswered.shift();
      messages.push(toolMessage(messages, id ?? next, [text, ...partsOf(attached)], "error" in response));
    }
    const said = partsOf(parts);
    if (said.length > 0) messages.push({ role: "user", parts: said });
  }
  const tools = declarationsOf(body).map((tool) => ({
    name: tool.name,
    schema: tool.parametersJsonSchema ?? tool.parameters,
  }));
  return { instructions: [textOf(body.systemInstruction?.parts)], messages, tools };
}

function partsOf(parts: Json[]): Part[] {
  return parts.flatMap(({ text, inlineData }): Part[] => {
    if (inlineData) return [media(inlineData.mimeType, inlineData.data)];
    return text === undefined ? [] : [{ type: "text", text }];
  });
}

function* violations(body: Json, model: string): Iterable<string> {
  const declarations = declarationsOf(body);
  yield* badToolNames(
    declarations.map(({ name }) => name),
    /^[a-zA-Z_][\w.:-]{0,127}$/,
  );
  for (const { name, parameters } of declarations) {
    const [, key] = /"(\$schema|additionalProperties)":/.exec(JSON.stringify(parameters ?? {})) ?? [];
    if (key) yield `Unknown name "${key}" in the parameters of "${name}".`;
  }
  if (body.contents.length === 0) yield "contents must not be empty.";
  if (body.contents.some(({ parts }: Json) => !parts?.length)) yield "contents.parts must not be empty.";

  const runs = runsOf(body.contents.map(({ role, parts }: Json) => ({ role: role ?? "user", blocks: parts ?? [] })));
  const turnStart = runs.findLastIndex(({ role, blocks }) => role === "user" && blocks.some((part) => part.text));
  let expected = 0;
  for (const [index, { blocks }] of [...runs, { blocks: [] }].entries()) {
    if (fieldOf(blocks, "functionResponse").length !== expected)
      yield "A function call turn must be followed at once by as many function response parts as it has calls.";
    const calls = blocks.filter((part) => part.functionCall);
    expected = calls.length;
    if (index === 0 && expected > 0)
      yield "A function call turn must come after a user turn or a function response turn.";
    if (!fieldOf(blocks, "thoughtSignature").every(isSignature)) yield "Corrupted thought signature.";
    if (index > turnStart && calls[0] && !calls[0].thoughtSignature && /^gemini-[3-9]/.test(model))
      yield `The function call "${calls[0].functionCall.name}" is missing a thought_signature.`;
  }
}

function newSignature(): string {
  const nonce = newId("thought");
  return btoa(`${nonce}.${sign("gemini", nonce)}`);
}

function isSignature(signature: string): boolean {
  const decoded = Buffer.from(signature, "base64").toString();
  const [nonce = "", signed] = decoded.split(".");
  return placeholders.includes(signature) || placeholders.includes(decoded) || signed === sign("gemini", nonce);
}

function outputsOf({ reasoning, text, calls }: Answer): object[] {
  return [
    ...reasoning.map((piece) => ({ text: piece, thought: true })),
    ...text.map((piece) => ({ text: piece })),
    // Of parallel calls, only the first is signed.
    ...calls.map(({ name, input }, index) => ({
      functionCall: { name, args: input },
      ...(index === 0 && { thoughtSignature: newSignature() }),
    })),
  ];
}

function finished({ model, finish, usage }: Answer, parts: object[]): object {
  const finishReason = finish ? { length: "MAX_TOKENS", refusal: "SAFETY" }[finish] : "STOP";
  return {
    candidates: [{ content: { role: "model", parts }, finishReason, index: 0 }],
    modelVersion: model,
    usageMetadata: {
      promptTokenCount: usage.inputTokens,
      cachedContentTokenCount: usage.cacheReadTokens,
      candidatesTokenCount: usage.outputTokens - usage.reasoningTokens,
      thoughtsTokenCount: usage.reasoningTokens,
      totalTokenCount: usage.inputTokens + usage.outputTokens,
    },
  };
}
