import { Orchestrator } from "@turnwise/core";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { pi } from "@turnwise/providers/pi";
import { type Reply, scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { realAgent } from "./support/agents.ts";

/** A reply of the Responses API with a message for each phase. */
function inPhases(...messages: [phase: string, text: string][]): Reply {
  const frames = [
    ...messages.flatMap(([phase, text], output_index) => {
      const item = { type: "message", role: "assistant", id: `msg_${output_index}`, phase, content: [] };
      return [
        { type: "response.output_item.added", output_index, item },
        { type: "response.output_text.delta", output_index, item_id: item.id, delta: text },
        {
          type: "response.output_item.done",
          output_index,
          item: { ...item, content: [{ type: "output_text", text }] },
        },
      ];
    }),
    { type: "response.completed", response: { id: "resp_1" } },
  ];
  const body = frames.map((frame) => `event: ${frame.type}\ndata: ${JSON.stringify(frame)}\n\n`).join("");
  return { fault: { status: 200, headers: { "content-type": "text/event-stream" }, body } };
}

const commented = inPhases(["commentary", "Let me count."], ["final_answer", "[1]"], ["commentary", "That was all."]);

test.each([
  ["codex", codex, "gpt-6.3-astra", commented, "minimal", "low"],
  ["claude-code", claudeCode, undefined, "[1]", "minimal", "low"],
  ["pi", pi, undefined, "[1]", "max", "high"],
] as const)(
  "%s answers with a list, at the nearest effort that it has",
  async (name, create, model, reply, effort, sent) => {
    const server = await scriptedServer([reply]);
    const agent = await realAgent(name, server);
    const app = new Orchestrator({ providers: [create(agent.options)] });
    onTestFinished(() => app.close());
    const chat = app.conversation({ model: `${name}/${model ?? agent.model}`, cwd: agent.cwd });
    const result = await chat.send("Count.", { output: z.array(z.number()), settings: { effort } }).result;

    expect(result).toMatchObject({ text: "[1]", output: [1] });
    expect(server.requests.map(({ raw }) => JSON.stringify(raw.body))).toEqual([
      expect.stringContaining(`effort":"${sent}"`),
    ]);
    const notice = { code: "setting-ignored", message: expect.stringContaining(`so it is "${sent}"`) };
    expect(await chat.events()).toContainEqual(expect.objectContaining(notice));
  },
);
