/** Streaming, usage, history and the ways in which a turn is stopped. */
import assert from "node:assert/strict";
import { eventually } from "../eventually.ts";
import type { Script } from "../script.ts";
import { descendants, liveProcesses, withoutPs } from "./processes.ts";
import { type Case, instructions, type Rig, timesShown } from "./rig.ts";

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

function streamed({ events }: Rig, type: "content.delta" | "reasoning.delta"): string {
  return events.map((event) => (event.type === type ? event.text : "")).join("");
}

export const turnCases: Case[] = [
  {
    name: "text",
    async run(rig) {
      const text = ["Grüße, ", "世界 🌍", ".\n\nA second ", "line."];
      const turn = rig.begin([{ text, hold: true }], "Say hello.");
      await rig.until("text is streamed", () => streamed(rig, "content.delta"));
      rig.scripted.release();
      const result = await rig.end(turn, "completed");
      assert.equal(result.text, text.join(""));
      assert.equal(streamed(rig, "content.delta"), text.join(""));
      assert.equal(rig.events.filter(({ type }) => type === "item.completed").length, 1);
      assert.equal(result.reason, "done");
      assert.equal(timesShown(rig.lastRequest, "Say hello."), 1);
    },
  },
  {
    name: "instructions",
    async run(rig) {
      await rig.complete(["The Keeper."], "Who are you?");
      const request = rig.lastRequest;
      assert.ok(request.instructions.includes(instructions) || timesShown(request, instructions) > 0);
    },
  },
  {
    name: "reasoning",
    async run(rig) {
      const result = await rig.complete([{ reasoning: ["Two and two ", "make four."], text: "Four." }], "Add them.");
      assert.equal(result.text, "Four.");
      // Gemini CLI sets each piece apart.
      assert.equal(result.reasoning.replace(/[\s*]+/g, " ").trim(), "Two and two make four.");
    },
  },
  {
    name: "usage",
    async run(rig) {
      // The second turn shows whether a session's running total is taken for the turn's figure.
      for (const inputTokens of [120, 170]) {
        const figures = { inputTokens, outputTokens: 30, cacheReadTokens: 20, reasoningTokens: 10 };
        const { usage } = await rig.complete([{ text: "Counted.", usage: figures }], "Count.");
        assert.deepEqual(
          [usage.inputTokens, usage.outputTokens, usage.cacheReadTokens ?? 20, usage.reasoningTokens ?? 10],
          [inputTokens, 30, 20, 10],
        );
      }
    },
  },
  {
    name: "images",
    unless: ({ capabilities }) => !capabilities.images && "it takes no images",
    async run(rig) {
      const image = { type: "image", mediaType: "image/png", data: pixel } as const;
      await rig.complete(["A dot."], [{ type: "text", text: "What is this?" }, image]);
      assert.equal(rig.lastRequest.images, 1);
    },
  },
  {
    name: "history",
    async run(rig) {
      await rig.complete(["Noted: marzipan."], "Remember the word quince.");
      await rig.complete(["Quince."], "Which word was it?");
      const shown = ["the word quince", "Noted: marzipan", "Which word"].map((text) =>
        timesShown(rig.lastRequest, text),
      );
      assert.deepEqual(shown, [1, 1, 1]);
    },
  },
  {
    name: "steering",
    async run(rig) {
      const steering = "Answer in French instead.";
      const script: Script = (request) =>
        timesShown(request, steering) ? "Bonjour." : { text: "Good day.", hold: true };
      const turn = rig.begin(script, "Greet me.");
      await rig.untilAnswering();
      await turn.steer(steering);
      rig.scripted.release();
      assert.equal((await rig.end(turn, "completed")).text, "Bonjour.");
      assert.equal(timesShown(rig.lastRequest, steering), 1);
    },
  },
  {
    name: "cancel",
    async run(rig) {
      const turn = rig.begin([{ text: "Once upon a time", hold: true }], "Tell a long story.");
      await rig.untilAnswering();
      await turn.cancel();
      await rig.end(turn, "cancelled");
      await eventually("the model's request is dropped", () => rig.lastRequest.signal.aborted);
      assert.equal((await rig.complete(["The end."], "Make it short.")).text, "The end.");
    },
  },
  {
    name: "resume",
    async run(rig) {
      const sessionId = async (): Promise<string | undefined> =>
        (await rig.chat.events()).findLast((event) => event.type === "session.bound")?.sessionId;
      await rig.complete(["Noted: nougat."], "Remember the word medlar.");
      const before = await sessionId();
      await rig.restart();
      assert.equal((await rig.complete(["Medlar."], "What was the word?")).text, "Medlar.");
      assert.deepEqual(
        ["the word medlar", "Noted: nougat"].map((text) => timesShown(rig.lastRequest, text)),
        [1, 1],
      );
      if (rig.provider.kind === "agent" && rig.provider.capabilities.resume)
        assert.equal(await sessionId(), before ?? "a session", "The agent's own session was not resumed.");
    },
  },
];

export const closeCase: Case = {
  name: "close",
  unless: withoutPs,
  async run(rig) {
    await rig.restart();
    rig.newConversation();
    const others = new Set((await descendants()).map(({ id }) => id));
    const turn = rig.begin([{ text: "Working on it", hold: true }], "Take your time.");
    await rig.untilAnswering();
    const started = new Set((await descendants()).map(({ id }) => id).filter((id) => !others.has(id)));
    await rig.app.close();
    assert.deepEqual(
      (await liveProcesses()).filter(({ id }) => started.has(id)),
      [],
    );
    assert.notEqual((await turn.result).status, "completed");
    await eventually("the model's request is dropped", () => rig.lastRequest.signal.aborted);
  },
};
