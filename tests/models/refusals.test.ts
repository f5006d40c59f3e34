import { Orchestrator } from "@turnwise/core";
import { defineTool, toolResult } from "@turnwise/tools";
import type { Part } from "@turnwise/transcript";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { scripted, wires } from "./support.ts";

type Name = keyof typeof wires;
const BAD = "BAD-PART-";
/** Its length is a multiple of three, so its base64 starts that of whatever it starts. */
const BAD_BYTES = btoa(BAD);
const image = (name: string) => ({ type: "image", mediaType: "image/png", name, data: btoa(name) }) as const;
const text = (text: string) => ({ type: "text", text }) as const;
const refusing = (message: string, status = 400) => ({ fault: { status, message } });
const holdsBad = (body: string) => body.includes(BAD) || body.includes(BAD_BYTES);

/** A conversation whose service answers with what `fault` gives, if anything. The word "Look" makes it call a tool. */
async function setUp(name: Name, fault: (body: string) => object | undefined | false) {
  const { provider, server } = await scripted(
    name,
    ({ raw, prompt, messages }) => {
      const asked = messages.at(-1)?.role === "user" && /Look at (\w+)$/.exec(prompt)?.[1];
      return fault(JSON.stringify(raw.body)) || (asked ? { calls: [{ name: asked, input: {} }] } : "Fine.");
    },
    { prices: false },
  );
  const tools = [
    defineTool({ name: "page", description: "A page", execute: () => `${BAD} of a page` }),
    defineTool({
      name: "screen",
      description: "The screen",
      execute: () => toolResult({ output: "GOOD-CAPTION", attachments: [image(BAD)] }),
    }),
  ];
  const app = new Orchestrator({ providers: [provider], tools, maxRetries: 0 });
  onTestFinished(() => app.close());
  const model = `${provider.id}/${wires[name].model}`;
  const chat = app.conversation({ model });
  const last = () => JSON.stringify(server.requests.at(-1)?.raw.body);
  const notices = async () => (await chat.events()).flatMap((event) => (event.type === "notice" ? event : []));
  return { app, chat, server, last, notices };
}

const poisons: Record<string, Part[]> = {
  message: [text(`What is ${BAD}?`)],
  image: [text("GOOD-QUESTION"), image("GOOD-ONE-"), image(BAD)],
  "text file": [text("GOOD-QUESTION"), { type: "file", mediaType: "", name: "a.txt", data: btoa(`${BAD} text`) }],
  "tool result": [text("GOOD-QUESTION Look at page")],
  "tool image": [text("GOOD-QUESTION Look at screen")],
};
const refusals = [
  refusing("The prompt triggered the content management policy."),
  refusing("messages.0.content.1: The PDF specified is password protected."),
  refusing("Could not process image"),
  refusing("Invalid `signature` in `thinking` block"),
  refusing("Eingabe abgelehnt", 422),
  refusing("This model does not support that input"),
  refusing("Your input was flagged", 403),
  refusing("Sorry, you have been blocked", 403),
  refusing("Unsupported Media Type", 415),
  refusing("Unavailable for legal reasons", 451),
  refusing("An internal error has occurred.", 500),
];

describe.each(Object.keys(wires) as Name[])("%s", (name) => {
  test("after any one refused part the next plain message succeeds, and only that part is left out", async () => {
    const kinds = fc.constantFrom(...Object.keys(poisons));
    const property = fc.asyncProperty(kinds, fc.constantFrom(...refusals), fc.nat(2), async (kind, refusal, turns) => {
      const { chat, server, last, notices } = await setUp(name, (body) => holdsBad(body) && refusal);
      for (let turn = 0; turn < turns; turn++) await chat.send([text(`GOOD-${turn}`), image(`GOOD-PIC${turn}`)]).text();
      await chat.send(poisons[kind] ?? []).result;
      expect(server.requests.some(({ raw }) => holdsBad(JSON.stringify(raw.body)))).toBe(true);
      expect(await chat.send("Hello").text()).toBe("Fine.");

      const before = server.requests.length;
      expect(await chat.send("Again").text()).toBe("Fine.");
      expect(server.requests.length - before).toBe(1);
      const kept = Array.from({ length: turns }, (_, turn) => [`GOOD-${turn}`, btoa(`GOOD-PIC${turn}`)]).flat();
      if (kind !== "message") kept.push("GOOD-QUESTION");
      if (kind === "image") kept.push(btoa("GOOD-ONE-"));
      if (kind === "tool image") kept.push("GOOD-CAPTION");
      for (const part of [...kept, "Hello"]) expect(last()).toContain(part);
      expect(last().split("the service refused it")).toHaveLength(2);
      expect((await notices()).filter(({ message }) => message.includes("no longer sent"))).toHaveLength(1);
    });
    await fc.assert(property, { seed: name.length * 31 + name.charCodeAt(1), numRuns: 12 });
  }, 60_000);

  test.each([400, 500])("an error %i that is not about the history leaves it whole", async (status) => {
    let failures = 0;
    const { chat, server, last } = await setUp(name, () => failures-- > 0 && refusing("Invalid image size", status));
    for (const turn of [0, 1, 2]) await chat.send([text(`GOOD-${turn}`), image(`GOOD-PIC${turn}`)]).text();
    for (failures of [Infinity, Infinity, 1, 0]) {
      const before = server.requests.length;
      await chat.send("Hello").result;
      expect(server.requests.length - before).toBeLessThanOrEqual(5);
    }
    expect(server.requests.at(-1)?.images).toBe(3);
    expect(last()).not.toContain("left out");
  });
});

test("a refused part stays out for that model in forks and imports, and another model gets it", async () => {
  const { app, chat, server, last } = await setUp(
    "chat",
    (body) => /"m1"/.test(body) && holdsBad(body) && refusing("No"),
  );
  expect(await chat.send([text("See"), image(BAD)]).text()).toBe("Fine.");
  const before = server.requests.length;
  await (await chat.fork()).send("Hello").text();
  await (await app.conversations.import(await chat.export())).send("Hello").text();
  expect(server.requests.length - before).toBe(2);
  await chat.send("And you?", { model: "chat/m2" }).text();
  expect(last()).toContain(BAD_BYTES);
});

test("the user's newest words are not left out: their turn fails with the service's reason", async () => {
  const { chat } = await setUp("chat", (body) => holdsBad(body) && refusing("Filtered"));
  await chat.send("Hello").text();
  expect((await chat.send(BAD).result).error?.message).toContain("Filtered");
});

test("a filter that answers with an empty reply does not block later messages", async () => {
  const { chat, last } = await setUp("chat", (body) => holdsBad(body) && { finish: "refusal" });
  expect(await chat.send(BAD).result).toMatchObject({ reason: "refusal" });
  expect(await chat.send("Hello").result).toMatchObject({ reason: "done", text: "Fine." });
  expect(last()).not.toContain(BAD);
});

test("when the attachments together are too many bytes, the oldest goes and nothing is summarized", async () => {
  const { chat, last } = await setUp("chat", (body) => body.length > 11_000 && refusing("Payload Too Large", 413));
  for (const letter of "ABC")
    await chat.send([text(`See ${letter}`), { ...image(letter.repeat(3000)), name: letter }]).text();
  expect([..."ABC"].map((letter) => last().includes(btoa(letter.repeat(3000))))).toEqual([false, true, true]);
  expect(last()).toContain("See A");
});
