/** Oh My Pi reads each file that a prompt mentions as `@path`, past the gate, and takes `^name` for a model to use. */

/** An invisible character. After it, neither sign starts a mention. The extension takes it out again for the model. */
export const JOINER = "\u2060";

export function hideMentions(text: string): string {
  return text.replace(/(?<=^|[\s([{<"'`])@|(?<=^|\s)\^/g, `${JOINER}$&`);
}

export function restoreMentions(text: string): string {
  return text.replaceAll(`${JOINER}@`, "@").replaceAll(`${JOINER}^`, "^");
}

/** What a model hands to a sub-agent becomes that one's prompt. */
export function hideMentionsIn<Value>(value: Value): Value {
  const hide = (key: string, each: unknown): unknown =>
    (key === "task" || key === "message") && typeof each === "string" ? hideMentions(each) : each;
  return JSON.parse(JSON.stringify(value), hide);
}
