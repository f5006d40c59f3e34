import * as fc from "fast-check";
import { expect, test } from "vitest";
import { nowhere, replying, scripted, step, tools, wires } from "./support.ts";

const awkward = fc.constantFrom(
  "a",
  " ",
  "\n",
  "\r\n",
  "ø",
  "😀",
  "\u2028",
  '"',
  "\\",
  "data: ",
  "[DONE]",
  "}",
  "<",
  "\ufeff",
);
const words = fc.array(awkward, { maxLength: 6 }).map((pieces) => `w${pieces.join("")}`);
const replies = fc.record({
  reasoning: fc.array(words, { maxLength: 3 }),
  text: fc.array(words, { minLength: 1, maxLength: 4 }),
  calls: fc.array(fc.record({ name: fc.constant("get_weather"), input: fc.record({ city: words }) }), { maxLength: 2 }),
});

const everything = {
  reasoning: ["ø"],
  text: ["😀\u2028", "data: \n"],
  calls: [{ name: "get_weather", input: { city: "Tromsø" } }],
};

test.each(Object.keys(wires) as (keyof typeof wires)[])(
  "%s gives the same step wherever its bytes are split",
  async (name) => {
    let bytes = Buffer.alloc(0);
    const recording: typeof fetch = async (...args) => {
      const response = await fetch(...args);
      bytes = Buffer.from(await response.clone().arrayBuffer());
      return response;
    };
    const { server, step: record } = await scripted(name, [], { fetch: recording, prices: false });

    let runs = 0;
    const sizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1, maxLength: 9 });
    const property = fc.asyncProperty(replies, sizes, fc.constantFrom("\n", "\r\n"), async (reply, steps, newline) => {
      server.script([reply]);
      const whole = await record({ tools });
      const calls = whole.calls?.map((call) => ({
        name: call.name,
        input: call.input ?? JSON.parse(call.arguments ?? ""),
      }));
      expect({ text: whole.text, reasoning: whole.reasoning, calls }).toEqual({
        text: reply.text.join(""),
        reasoning: reply.reasoning.join(""),
        calls: reply.calls,
      });

      const stream = Buffer.from(bytes.toString().replaceAll("\n", newline));
      // Single bytes try every split there is, which is slow, so only the first reply gets them.
      for (const pattern of runs++ === 0 ? [steps, [1]] : [steps]) {
        const reads: Buffer[] = [];
        for (let start = 0; start < stream.length; start += reads.at(-1)?.length ?? 0) {
          reads.push(stream.subarray(start, start + (pattern[reads.length % pattern.length] ?? 1)));
        }
        const provider = wires[name].create(nowhere, { fetch: replying(reads), prices: false });
        expect(await step(provider, { model: wires[name].model, tools })).toEqual(whole);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 10, examples: [[everything, [7], "\r\n"]] });
  },
);
