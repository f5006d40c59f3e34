import { expect, test } from "vitest";
import { adapters, rawServer, step, tools, user } from "./support.ts";

const thoughts = {
  anthropic: { type: "thinking", thinking: "Hm.", signature: "signed" },
  openai: { type: "reasoning", id: "rs_1", summary: [], encrypted_content: "sealed" },
  openrouter: { type: "reasoning.encrypted", data: "sealed" },
};

/** Steps of two calls each, for which the vendor gave the same two ids every time. */
function historyFor(name: keyof typeof thoughts, provider: string) {
  const slots = [
    { type: "reasoning", block: thoughts[name] },
    ...["a", "b"].map((id) => ({ type: "call", fields: { id: `fc_${id}`, call_id: `call_${id}` } })),
  ];
  const vendor = { provider, model: adapters[name].model, data: { version: 1, slots, details: [thoughts[name]] } };
  const steps = Array.from({ length: 40 }, (_, step) => {
    const calls = ["a", "b"].map((id) => ({ id: `${id}${step}`, name: "get_time", input: { step } }));
    const results = calls.map(({ id, name }) => ({ role: "tool", callId: id, name, text: `Result ${id}` }));
    return [{ role: "assistant", text: "", calls, vendor }, ...results];
  });
  return [user("Go."), ...steps.flat()];
}

test.each(["anthropic", "openai", "openrouter"] as const)(
  "%s sends a message alike, whatever was sent before",
  async (name) => {
    const bodies: string[] = [];
    const { url } = await rawServer((response, _request, body) => {
      bodies.push(body);
      response.writeHead(400).end("Only the request matters.");
    });
    const { create, model } = adapters[name];
    const provider = create(url, { prices: false });
    const history = historyFor(name, provider.id);
    const requests = [
      { messages: history.slice(0, 4) },
      { messages: history.slice(0, 7), instructions: "Be brief." },
      { messages: [...history.slice(0, 7), user("And then?")] },
      { messages: history },
      { messages: history, settings: { effort: "none" } },
      { messages: history, model: "anthropic/claude-sonnet-4-6" },
      { messages: history, model: "other" },
      { messages: history, tools: tools.slice(1) },
      // With the first step gone, the second is the one that takes the vendor's ids.
      { messages: history.toSpliced(1, 3) },
      { messages: history },
    ].map((request) => ({ model, tools, ...request }));

    for (const request of requests) {
      // Nothing is known of a copy, so its body is made afresh.
      for (const each of [request, structuredClone(request)])
        await expect(step(provider, each)).rejects.toThrow("Only the request matters.");
      expect(bodies.at(-2)).toBe(bodies.at(-1));
    }
    await provider.close();
  },
);
