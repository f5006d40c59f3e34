// Spends a few cents on each hosted service whose key is set. A live model follows no script, so these are the
// conformance suite's cases for models, asked for in words.
import { fakeModel } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { appOn, question } from "../real/support/model-cases.ts";
import { services } from "./services.ts";

const redSquare =
  "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQMAAACQp+OdAAAAA1BMVEX/AAAZ4gk3AAAAD0lEQVR42mNgGAWjgHwAAAJAAAHgTR1EAAAAAElFTkSuQmCC";

const code = defineTool({
  name: "door_code",
  description: "The code of a door",
  input: z.object({ door: z.string() }),
  execute: () => "4711",
});

test("some service has a key", () => {
  expect(services.length, "Set a key, such as ANTHROPIC_API_KEY. See CONTRIBUTING.md.").toBeGreaterThan(0);
});

describe.each(services)("$id", ({ id, create, isPlain, search, limit }) => {
  const start = (options = {}) => appOn(create(), options).conversation();

  test("lists its models", async () => {
    expect((await create().models()).length).toBeGreaterThan(0);
  });

  test("follows instructions, counts tokens and keeps the history", async () => {
    const chat = start({ instructions: "End each answer with the word LIGHTHOUSE." });
    const { text, usage } = await chat.send(question).result;
    expect(text).toMatch(/Paris.*LIGHTHOUSE/s);
    expect(Math.min(usage.inputTokens ?? 0, usage.outputTokens ?? 0)).toBeGreaterThan(0);
    expect(await chat.send("Which country did I ask about?").text()).toContain("France");
  });

  test("runs a tool loop, and takes its reasoning back after the instructions change", async () => {
    const chat = start({ tools: [code] });
    const settings = isPlain ? {} : { effort: "medium" };
    expect(await chat.send("Look up the code of the front door.", { settings }).text()).toContain("4711");
    expect(await chat.send("Say that code again.", { settings, instructions: "Be brief." }).text()).toContain("4711");
  });

  test("takes up another model's calls", async () => {
    const foreign = fakeModel([{ reasoning: "Hm.", calls: [{ name: code.name, input: { door: "front" } }] }]);
    const chat = appOn(foreign, { providers: [foreign, create()], tools: [code] }).conversation();
    await chat.send("Look up the code of the front door.", { maxSteps: 1 }).result;
    expect(await chat.send("Say that code.", { model: id }).text()).toContain("4711");
  });

  test("gives typed output", async () => {
    const result = await start().send(question, { output: z.object({ city: z.string() }) }).result;
    expect(result).toMatchObject({ status: "completed", output: { city: "Paris" } });
  });

  test.skipIf(isPlain)("sees an image", async () => {
    const image = { type: "image" as const, mediaType: "image/png", data: redSquare };
    expect(
      await start()
        .send([image, { type: "text", text: "Name this colour." }])
        .text(),
    ).toMatch(/red/i);
  });

  test.skipIf(!limit)("takes the vendor's own options for one turn", async () => {
    const turn = start().send("Write a very long story about a lighthouse.", {
      providerOptions: { [id]: { ...limit } },
    });
    expect(await turn.result).toMatchObject({ status: "completed", reason: "length" });
  });

  test.skipIf(!search)("searches the web beside our tools, cites it, and goes on", async () => {
    const chat = start({ tools: [code] });
    const providerOptions = { [id]: { tools: [search] } };
    const result = await chat.send("Search the web for today's tides in Dover, and cite a page.", { providerOptions })
      .result;
    expect(result.activities).toContainEqual(
      expect.objectContaining({ kind: "search", status: "completed", byVendor: true }),
    );
    expect(result.sources?.[0]?.location).toMatch(/^https?:/);
    expect(await chat.send(question).text()).toContain("Paris");
  });

  test("cancels, and goes on", async () => {
    const chat = start();
    const turn = chat.send("Write a very long story about a lighthouse.");
    for await (const event of turn) if (event.type === "content.delta") break;
    expect((await turn.result).status).toBe("cancelled");
    expect(await chat.send(question).text()).toContain("Paris");
  });

  test("reports a wrong key", async () => {
    const { error } = await appOn(create("not-a-real-key")).conversation().send(question).result;
    expect(error?.code).toBe("not-signed-in");
  });
});
