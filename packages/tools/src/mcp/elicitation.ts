import type { ElicitRequest, ElicitResult } from "@modelcontextprotocol/sdk/types.js";
import type { JsonObject, Question } from "@turnwise/transcript";
import type { ToolContext } from "@turnwise/transcript/plugin";
import { validatorFor } from "../schema.ts";

interface Choices {
  enum?: string[];
  enumNames?: string[];
  oneOf?: { const: string; title: string }[];
  anyOf?: { const: string; title: string }[];
}

interface Field extends Choices {
  type: string;
  title?: string;
  description?: string;
  default?: unknown;
  items?: Choices;
  format?: string;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
}

const MAX_ATTEMPTS = 3;

/** Puts a server's form to the user, one question for each field. An answer that does not fit is asked for again. */
export async function elicit(params: ElicitRequest["params"], ask: ToolContext["ask"]): Promise<ElicitResult> {
  if (params.mode === "url")
    return confirm(`${params.message}\nIf you agree, open ${params.url} and then accept.`, ask);
  const { message, requestedSchema } = params;
  const fields = Object.entries(requestedSchema.properties) as [string, Field][];
  if (fields.length === 0) {
    const result = await confirm(message, ask);
    return result.action === "accept" ? { ...result, content: {} } : result;
  }
  const validate = validatorFor(requestedSchema as JsonObject);
  let lead = message;
  let corrections: Pick<Question, "lastAnswer" | "problem">[] = [];
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const questions = fields.map(([name, field], index) =>
      questionFor(name, field, requestedSchema.required?.includes(name) ?? false, index === 0 ? `${lead}\n` : ""),
    );
    const answers = await ask(questions.map((question, index) => ({ ...question, ...corrections[index] })));
    if (!answers) break;
    const values = fields.map(([name, field], index) => [name, valueFrom(answers[index] ?? [], field)]);
    const content = Object.fromEntries(values.filter(([, value]) => value !== undefined));
    const validation = await validate(content);
    if (validation.ok) return { action: "accept", content };
    corrections = await Promise.all(
      fields.map(async ([name, field], index) => {
        const required = requestedSchema.required?.filter((each) => each === name);
        const alone = await validatorFor({ type: "object", properties: { [name]: field }, required: required ?? [] })(
          content,
        );
        return { lastAnswer: answers[index] ?? [], ...(!alone.ok && { problem: wantedFor(field, content[name]) }) };
      }),
    );
    const problems = fields.flatMap(([name, { title = name }], index) => {
      const problem = corrections[index]?.problem;
      return problem ? `${title}: ${problem}` : [];
    });
    lead = `${message}\nThe last answers did not fit: ${problems.join(" ") || validation.problem}`;
  }
  return { action: "cancel" };
}

async function confirm(text: string, ask: ToolContext["ask"]): Promise<ElicitResult> {
  const answers = await ask([{ text, options: [{ label: "Accept" }, { label: "Decline" }] }]);
  if (!answers) return { action: "cancel" };
  return { action: /^(accept|y|yes)$/i.test(answers[0]?.[0]?.trim() ?? "") ? "accept" : "decline" };
}

function questionFor(name: string, field: Field, isRequired: boolean, lead: string): Question {
  const fallback = field.default === undefined ? (isRequired ? "" : " (optional)") : ` (default: ${field.default})`;
  const options = choicesOf(field).map(([label]) => ({ label }));
  return {
    text: `${lead}${field.title ?? name}${field.description ? `: ${field.description}` : ""}${fallback}`,
    ...(options.length > 0 && { options }),
    ...(field.type === "array" && { multiple: true }),
  };
}

const KINDS: Record<string, string> = {
  integer: "a whole number",
  number: "a number",
  email: "an email address",
  uri: "a web address",
  date: "a date, such as 2026-12-31",
  "date-time": "a date and time, such as 2026-12-31T09:00:00Z",
};

/** What a field takes, for a person. A validator's own words are about schemas. */
function wantedFor(field: Field, given: unknown): string {
  if (given === undefined) return "This needs an answer.";
  const { minimum, maximum, minLength, maxLength, minItems, maxItems } = field;
  const [least, most] = [minimum ?? minLength ?? minItems, maximum ?? maxLength ?? maxItems];
  const bounds = [least !== undefined && `at least ${least}`, most !== undefined && `at most ${most}`].filter(Boolean);
  const range = bounds.length > 0 ? ` (${bounds.join(" and ")}${field.type === "string" ? " characters" : ""})` : "";
  if (choicesOf(field).length > 0) return `Choose from the options${range}.`;
  return `Give ${KINDS[field.format ?? field.type] ?? "a text in the form that is asked for"}${range}.`;
}

function valueFrom(answer: string[], field: Field): unknown {
  const choices = choicesOf(field);
  const values = answer
    .map((text) => text.trim())
    .filter((text) => text !== "")
    .map((text) => {
      const choice = choices.find((spellings) =>
        spellings.some((one) => String(one).toLowerCase() === text.toLowerCase()),
      );
      const isNumber = (field.type === "number" || field.type === "integer") && Number.isFinite(Number(text));
      return choice?.[1] ?? (isNumber ? Number(text) : text);
    });
  if (values.length === 0) return field.default;
  return field.type === "array" ? values : values[0];
}

function choicesOf(field: Field): [label: string, value: unknown][] {
  if (field.type === "boolean") {
    return [
      ["Yes", true],
      ["No", false],
    ];
  }
  const { enum: values = [], enumNames, oneOf, anyOf } = field.items ?? field;
  const titled = (oneOf ?? anyOf)?.map((choice): [string, unknown] => [choice.title, choice.const]);
  return titled ?? values.map((value, index) => [enumNames?.[index] ?? value, value]);
}
