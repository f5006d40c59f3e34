import { createOpenAI } from "@ai-sdk/openai";
import { generateText, streamText } from "ai";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { linesOf, start, token } from "./setup.ts";

async function open(script, options) {
  const gateway = await start(script, options);
  const baseURL = `${gateway.url}/v1`;
  const clientFor = (apiKey) => new OpenAI({ baseURL, apiKey });
  return {
    ...gateway,
    clientFor,
    openai: clientFor(token),
    sdkModel: createOpenAI({ baseURL, apiKey: token })("fake"),
  };
}

const lookUp = { calls: [{ name: "clock" }] };
const lookedUp = ["user: Time?", "assistant: ", "tool: noon", "assistant: Noon"];

test.each([
  ["generateText", generateText],
  ["streamText", streamText],
])("the AI SDK's default model works in %s, and its next request has the tool results", async (_, generate) => {
  const { sdkModel, model } = await open([lookUp, { text: ["No", "on"] }, "Yes", { text: "Su", finish: "length" }]);
  const messages = [];
  const got = [];
  for (const content of ["Time?", "Sure?", "Really?"]) {
    messages.push({ role: "user", content });
    const result = await generate({ model: sdkModel, messages });
    got.push([await result.text, await result.finishReason]);
    messages.push(...(await result.response).messages);
  }
  expect(got).toEqual([
    ["Noon", "stop"],
    ["Yes", "stop"],
    ["Su", "length"],
  ]);
  expect(linesOf(model.requests[3])).toEqual([...lookedUp, "user: Sure?", "assistant: Yes", "user: Really?"]);
});

test("previous_response_id goes on from that answer, for its owner alone", async () => {
  const { clientFor, model } = await open([lookUp, "Noon", "Yes", "No"], { owners: true });
  const ann = clientFor("ann");
  const first = await ann.responses.stream({ model: "fake", input: "Time?" }).finalResponse();
  const next = (client, input) => client.responses.create({ model: "fake", input, previous_response_id: first.id });
  expect([first.output_text, (await next(ann, "Sure?")).output_text]).toEqual(["Noon", "Yes"]);
  await next(ann, "Really?");
  expect(linesOf(model.requests[3])).toEqual([...lookedUp, "user: Really?"]);
  await expect(next(clientFor("bob"), "Mine?")).rejects.toMatchObject({ status: 404 });
  const input = [
    { type: "item_reference", id: first.output[0].id },
    { role: "user", content: "Mine?" },
  ];
  await expect(clientFor("bob").responses.create({ model: "fake", input })).rejects.toMatchObject({ status: 404 });
});

test("takes instructions, a schema and an image", async () => {
  const { openai, model } = await open([{ text: '{"cats":2}', usage: { inputTokens: 7, outputTokens: 2 } }]);
  const schema = { type: "object", properties: { cats: { type: "number" } } };
  const response = await openai.responses.create({
    model: "fake",
    instructions: "Count.",
    input: [{ role: "user", content: [{ type: "input_image", image_url: "data:image/png;base64,AAAA" }] }],
    text: { format: { type: "json_schema", name: "count", schema } },
  });
  expect(response).toMatchObject({ status: "completed", output_text: '{"cats":2}', usage: { total_tokens: 9 } });
  expect(model.requests[0]).toMatchObject({ images: 1, instructions: expect.stringContaining("Count.") });
});

test("a stream that is cut short or fails says so", async () => {
  const { openai, gateway } = await open([
    { text: "The", finish: "refusal" },
    { text: "Half", hold: true },
  ]);
  const stream = () => openai.responses.stream({ model: "fake", input: "Hi" });
  expect(await stream().finalResponse()).toMatchObject({
    status: "incomplete",
    incomplete_details: { reason: "content_filter" },
  });
  const closed = stream().on("response.output_text.delta", () => gateway.close());
  await expect(closed.finalResponse()).rejects.toThrow("gateway closed");
});
