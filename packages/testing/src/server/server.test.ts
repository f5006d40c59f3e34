import { afterAll, expect, test } from "vitest";
import type { Script } from "../script.ts";
import { scriptedServer } from "./server.ts";

const server = await scriptedServer();
afterAll(() => server.close());

function post(body: object = {}, init: RequestInit = {}, url = server.baseURL) {
  const messages = [{ role: "user", content: "Hello" }];
  return fetch(`${url}/chat/completions`, {
    method: "POST",
    body: JSON.stringify({ model: "m1", stream: true, messages, ...body }),
    ...init,
  });
}

function ask(script: Script, init?: RequestInit) {
  server.script(script);
  return post({}, init);
}

test("a function gets the request in neutral form", async () => {
  server.script((request) => `You said ${request.prompt}`);
  const content = [
    { type: "text", text: "<system-reminder>Be brief.</system-reminder>" },
    { type: "text", text: "Look" },
    { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } },
  ];
  const messages = [
    { role: "system", content: "Be kind." },
    { role: "user", content },
  ];
  expect(await (await post({ messages, tools: [{ function: { name: "look" } }] })).text()).toContain("You said Look");
  expect(server.requests).toMatchObject([{ model: "m1", instructions: "Be kind.", images: 1, tools: ["look"] }]);
});

test("a list that runs out is a 400 that says so", async () => {
  await (await ask(["Only one."])).text();
  expect((await post()).status).toBe(400);
  expect(server.rejections).toEqual([expect.stringContaining("no reply for request 2")]);
});

test("a final fault repeats, with its headers", async () => {
  server.script([{ fault: { status: 429, headers: { "retry-after": "7" } } }]);
  for (const response of [await post(), await post()]) {
    expect([response.status, response.headers.get("retry-after")]).toEqual([429, "7"]);
    expect(await response.json()).toMatchObject({ error: { code: "rate_limit_exceeded" } });
  }
});

test("a held reply ends only once it is released", async () => {
  const reader = (await ask([{ text: "Wait", hold: true }])).body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (!text.includes("Wait")) text += (await reader?.read())?.value;
  expect(text).not.toContain("[DONE]");
  server.release();
  expect((await reader?.read())?.value).toContain('"finish_reason":"stop"');
});

test("a cut breaks the body, where a missing finish only shortens it", async () => {
  await expect((await ask([{ text: "Half", fault: "cut" }])).text()).rejects.toThrow("terminated");
  const text = await (await ask([{ text: "Half", fault: "no-finish" }])).text();
  expect([text.includes("Half"), text.includes('"stop"')]).toEqual([true, false]);
});

test("a stall without content sends nothing, until the client gives up", async () => {
  const client = new AbortController();
  const response = ask([{ fault: "stall" }], { signal: client.signal });
  const { signal } = await server.waitForRequest();
  expect(signal.aborted).toBe(false);
  client.abort();
  await expect(response).rejects.toMatchObject({ name: "AbortError" });
  await expect.poll(() => signal.aborted, { timeout: 20_000 }).toBe(true);
});

test("an HTML fault is a 200", async () => {
  const response = await ask([{ fault: "html" }]);
  expect([response.status, response.headers.get("content-type")]).toEqual([200, "text/html"]);
});

test("a title request takes nothing from the script", async () => {
  server.script(["For the user."]);
  await (await post({ messages: [{ role: "system", content: "You are a title generator." }] })).text();
  expect(await (await post()).text()).toContain("For the user.");
  expect([server.sideRequests.length, server.requests.length]).toEqual([1, 1]);
});

test.each(["{", "null", '{"model":"m1","messages":7}'])("the body %s is a 400", async (body) => {
  expect((await ask(["Unused."], { body })).status).toBe(400);
});

test("apiKey refuses other keys, strict: false accepts any history, and close drops what is held", async () => {
  const lax = await scriptedServer([{ text: "Held", hold: true }], { apiKey: "right", strict: false });
  const messages = [{ role: "tool", tool_call_id: "stray", content: "" }];
  const send = (key: string) => post({ messages }, { headers: { authorization: `Bearer ${key}` } }, lax.baseURL);
  const [refused, held] = [await send("wrong"), await send("right")];
  await lax.close();
  expect([refused.status, held.status]).toEqual([401, 200]);
  await expect(held.text()).rejects.toThrow("terminated");
});
