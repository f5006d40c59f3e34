import type { CreateElicitationResponse, ElicitationContentValue } from "@agentclientprotocol/sdk";
import type { JsonObject, Question } from "@turnwise/transcript";
import { listOf, objectOf, textOf } from "../http/json.ts";

/** A form as questions, one per field. A form with no fields asks for a yes or a no. */
export function formOf({ message, requestedSchema }: JsonObject): {
  questions: Question[];
  reply(answers: string[][] | undefined): CreateElicitationResponse;
} {
  const fields = Object.entries(objectOf(objectOf(requestedSchema).properties));
  const schemas = fields.length > 0 ? fields.map(([, schema]) => objectOf(schema)) : [{ type: "boolean" }];
  const questions = schemas.map((schema: JsonObject, index): Question => {
    const label = textOf(schema.description) || textOf(schema.title) || (fields.length > 1 ? fields[index]?.[0] : "");
    const options = [...choicesOf(schema).keys()].map((choice) => ({ label: choice }));
    return {
      text: [index === 0 ? textOf(message) : "", label].filter(Boolean).join("\n"),
      ...(options.length > 0 && { options }),
      ...(schema.type === "array" && { multiple: true }),
    };
  });
  const reply = (answers: string[][] | undefined): CreateElicitationResponse => {
    if (!answers) return { action: "cancel" };
    const values = schemas.map((schema, index) => valueIn(answers[index] ?? [], schema));
    if (fields.length === 0) return values[0] === true ? { action: "accept", content: {} } : { action: "decline" };
    const given = fields.flatMap(([name], index) => (values[index] === undefined ? [] : [[name, values[index]]]));
    return { action: "accept", content: Object.fromEntries(given) };
  };
  return { questions, reply };
}

/** Values by their labels. */
function choicesOf(schema: JsonObject): Map<string, string | boolean> {
  if (schema.type === "boolean") return new Map(Object.entries({ Yes: true, No: false }));
  const { enum: plain, oneOf, anyOf } = schema.type === "array" ? objectOf(schema.items) : schema;
  const titled = listOf(oneOf ?? anyOf).map(objectOf);
  return new Map([
    ...listOf(plain).map((value) => [String(value), String(value)] as const),
    ...titled.map((choice) => [String(choice.title ?? choice.const), String(choice.const)] as const),
  ]);
}

function valueIn(answer: string[], schema: JsonObject): ElicitationContentValue | undefined {
  const choices = choicesOf(schema);
  const values = answer.map((label) => choices.get(label) ?? label);
  if (schema.type === "array") return values.map(String);
  const [value] = values;
  if (schema.type === "boolean") return typeof value === "boolean" ? value : undefined;
  if (schema.type !== "number" && schema.type !== "integer") return value;
  return String(value).trim() !== "" && Number.isFinite(Number(value)) ? Number(value) : undefined;
}
