import { expect, test } from "vitest";
import { TextCalls } from "./text-calls.ts";

const properties = { city: { type: "string" }, days: { type: "number" } };
const tools = [{ name: "weather", description: "", inputSchema: { type: "object", properties } }];
const call = { name: "weather", input: { city: "1984", days: 2 } };
const json = JSON.stringify({ name: call.name, arguments: call.input });
const tagged = `<tool_call>\n${json}\n</tool_call>`;
const element = "<function=weather>\n<parameter=city>\n1984\n</parameter>\n<parameter=days>2</parameter>\n</function>";
const invoke =
  '<invoke name="weather"><parameter name="city">1984</parameter><parameter name="days">2</parameter></invoke>';

function run(pieces: string[], recover = true) {
  let text = "";
  const finder = new TextCalls(tools, (piece) => {
    text += piece;
  });
  for (const piece of pieces) finder.push(piece);
  const streamed = text;
  const calls = finder.end(recover);
  return { text, calls, streamed };
}

test.each<[string, string, number, string?]>([
  ["bare JSON", `\n${json}\n`, 1],
  ["Llama's parameters", `<|python_tag|>${json.replace("arguments", "parameters")}`, 1],
  [
    "arguments as a string",
    JSON.stringify({ function: { name: call.name, arguments: JSON.stringify(call.input) } }),
    1,
  ],
  ["a fenced answer", `\`\`\`json\n${json}\n\`\`\``, 1],
  ["one call a line", `${json}\n${json}`, 2],
  ["Mistral's list", `[TOOL_CALLS][${json},${json}]`, 2],
  ["tags", `${tagged}\n${tagged}`, 2],
  ["tags after a remark", `Let me look.\n${tagged}`, 1, "Let me look.\n"],
  ["tags after code", `\`\`\`sh\nls\n\`\`\`\n${tagged}`, 1, "```sh\nls\n```\n"],
  ["Qwen's elements", `<tool_call>\n${element}\n</tool_call>`, 1],
  ["elements whose wrapper never opened", `${element}\n</tool_call>`, 1],
  ["an element that holds JSON", `<function=weather>${JSON.stringify(call.input)}</function>`, 1],
  ["Gemma's form", '<|tool_call>call:weather{city:<|"|>1984<|"|>,days:2}<tool_call|>', 1],
  ["MiniMax's form", `<minimax:tool_call>\n${invoke}\n${invoke}\n</minimax:tool_call>`, 2],
])("recovers %s", (_, answer, count, text = "") => {
  for (const pieces of [[answer], [...answer]])
    expect(run(pieces)).toMatchObject({ text, calls: Array(count).fill(call) });
});

test.each([
  ["a quotation in a sentence", `Write ${tagged.replaceAll("\n", "")}`],
  ["bare JSON after prose", `It looks like this:\n${json}`],
  ["a call with prose after it", `${tagged}\nThat is the format.`],
  ["a call in a code block", `Like so:\n\`\`\`xml\n${tagged}\n\`\`\``],
  ["a call in a code block that never closes", `Like so:\n~~~\n${tagged}`],
  ["a tool that is not on offer", tagged.replace("weather", "shell")],
  ["one good call and one unknown", tagged + tagged.replace("weather", "shell")],
  ["cut-off JSON", json.slice(0, -1)],
  ["a tag that never closes", `<tool_call>${json}`],
  ["a cut-off element", element.replace("2</parameter>", "2")],
  ["a cut-off Gemma string", '<|tool_call>call:weather{city:<|"|>19}<tool_call|>'],
  ["a tool's definition", JSON.stringify({ name: "weather", description: "Weather", parameters: {} })],
  ["other JSON", '{"name":"weather"}'],
  ["an empty list", "[]"],
  ["half a tag", "Done.\n<tool"],
])("leaves %s as text", (_, answer) => {
  for (const pieces of [[answer], [...answer]]) expect(run(pieces)).toMatchObject({ text: answer, calls: [] });
});

test("recovers nothing from an answer that was cut short", () => {
  expect(run([tagged], false)).toMatchObject({ text: tagged, calls: [] });
});

test.each(["Plain words.\n<b>More</b> words", "```python\nprint({})\n```\nDone"])(
  "streams %j as it comes",
  (answer) => {
    expect(run([...answer]).streamed).toBe(answer);
  },
);
