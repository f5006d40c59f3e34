// The vendors' own clients read the scripted server, and send its answers back as history.
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import { scriptedServer } from "@turnwise/testing";
import { Ollama } from "ollama";
import OpenAI from "openai";
import { afterAll, expect, test } from "vitest";

const server = await scriptedServer();
afterAll(() => server.close());
const openai = new OpenAI({ baseURL: server.baseURL, apiKey: "dummy" });
const anthropic = new Anthropic({ baseURL: server.url, apiKey: "dummy", authToken: null });
const google = new GoogleGenAI({ apiKey: "dummy", vertexai: false, httpOptions: { baseUrl: server.url } });
const ollama = new Ollama({ host: server.url });
const user = { role: "user", content: "Weather?" } as const;

/** Each streams a step, answers its call in a request that is not streamed, and gives the final text. */
const loops: Record<string, () => Promise<unknown>> = {
  async chat() {
    const { content, tool_calls = [] } = await openai.chat.completions
      .stream({ model: "m1", messages: [user] })
      .finalMessage();
    const result = { role: "tool", tool_call_id: tool_calls[0]?.id ?? "", content: "Sunny" } as const;
    const messages = [user, { role: "assistant", content, tool_calls } as const, result];
    return (await openai.chat.completions.create({ model: "m1", messages })).choices[0]?.message.content;
  },
  async responses() {
    const options = { model: "m1", store: false, include: ["reasoning.encrypted_content" as const] };
    const { output } = await openai.responses.stream({ ...options, input: [user] }).finalResponse();
    const call_id = output.find((item) => item.type === "function_call")?.call_id;
    const input = [
      user,
      ...output,
      { type: "function_call_output", call_id, output: "Sunny" },
    ] as OpenAI.Responses.ResponseInput;
    return (await openai.responses.create({ ...options, input })).output_text;
  },
  async anthropic() {
    const options = { model: "m1", max_tokens: 100 };
    const { content } = await anthropic.messages.stream({ ...options, messages: [user] }).finalMessage();
    const tool_use_id = content.find((block) => block.type === "tool_use")?.id ?? "";
    const answer = await anthropic.messages.create({
      ...options,
      messages: [
        user,
        { role: "assistant", content },
        { role: "user", content: [{ type: "tool_result", tool_use_id, content: "Sunny" }] },
      ],
    });
    return answer.content.find((block) => block.type === "text")?.text;
  },
  async gemini() {
    const model = "gemini-3-pro";
    const parts = [];
    for await (const chunk of await google.models.generateContentStream({ model, contents: user.content }))
      parts.push(...(chunk.candidates?.[0]?.content?.parts ?? []));
    const contents = [
      { role: "user", parts: [{ text: user.content }] },
      { role: "model", parts },
      { role: "user", parts: [{ functionResponse: { name: "weather", response: { output: "Sunny" } } }] },
    ];
    return (await google.models.generateContent({ model, contents })).text;
  },
  async ollama() {
    const pieces = [];
    for await (const { message } of await ollama.chat({ model: "m1", messages: [user], stream: true }))
      pieces.push(message);
    const content = pieces.map((piece) => piece.content).join("");
    const said = { role: "assistant", content, tool_calls: pieces.flatMap((piece) => piece.tool_calls ?? []) };
    return (await ollama.chat({ model: "m1", messages: [user, said, { role: "tool", content: "Sunny" }] })).message
      .content;
  },
};

test.each(Object.keys(loops))("a tool loop on the %s wire gives the same neutral history", async (wire) => {
  const call = { name: "weather", input: { city: "Zürich 🌍" } };
  server.script([{ reasoning: ["I should ", "look."], text: ["Let me ", "see."], calls: [call] }, "It is sunny."]);

  expect(await loops[wire]?.()).toBe("It is sunny.");
  expect(server.requests[1]).toMatchObject({
    wire,
    prompt: "Weather?",
    messages: [
      { role: "user", parts: [{ type: "text", text: "Weather?" }] },
      { role: "assistant", text: "Let me see.", calls: [call] },
      { role: "tool", name: "weather", text: "Sunny", isError: false },
    ],
  });
});

test("every client lists the models", async () => {
  expect([
    (await openai.models.list()).data[0]?.id,
    (await anthropic.models.list()).data[0]?.id,
    (await google.models.list()).page[0]?.name,
    (await ollama.list()).models[0]?.name,
  ]).toEqual(["m1", "m1", "models/m1", "m1"]);
  expect((await ollama.show({ model: "m1" })).capabilities).toContain("tools");
  await expect(ollama.show({ model: "absent" })).rejects.toMatchObject({ status_code: 404 });
});

test("every client gets the same embedding", async () => {
  const vectors = [
    (await openai.embeddings.create({ model: "m1", input: ["quince"] })).data[0]?.embedding,
    (await google.models.embedContent({ model: "m1", contents: ["Quince"] })).embeddings?.[0]?.values,
    (await ollama.embed({ model: "m1", input: "quince!" })).embeddings[0],
  ];
  expect(Math.hypot(...(vectors[0] ?? []))).toBe(1);
  expect(vectors).toEqual([vectors[0], vectors[0], vectors[0]]);
});

test("counting tokens takes nothing from the script", async () => {
  server.script([]);
  expect((await anthropic.messages.countTokens({ model: "m1", messages: [user] })).input_tokens).toBeGreaterThan(0);
  expect((await google.models.countTokens({ model: "m1", contents: "Hello" })).totalTokens).toBeGreaterThan(0);
  expect(server.requests).toEqual([]);
});
