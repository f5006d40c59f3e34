/** The host's tools, through the gate. */
import assert from "node:assert/strict";
import type { TurnResult } from "@turnwise/transcript";
import type { Provider } from "@turnwise/transcript/provider";
import type { Reply } from "../script.ts";
import { type Case, denialReason, type Rig, timesShown } from "./rig.ts";

const unless = ({ capabilities }: Provider): string | false => !capabilities.tools && "it takes no host tools";
const refund = (...amounts: number[]): Reply => ({
  calls: amounts.map((amount) => ({ tool: "refund", input: { amount } })),
});
const statuses = ({ activities }: TurnResult): string[] => activities.map(({ status }) => status);
const resultText = (rig: Rig): string => rig.lastRequest.results.map(({ text }) => text).join("\n");

export const toolCases: Case[] = [
  {
    name: "host tool",
    unless,
    async run(rig) {
      // The reasoning is signed, and the server refuses the second request if it comes back damaged.
      const call = {
        reasoning: "A refund is due.",
        text: "One moment.",
        calls: [{ tool: "refund", input: { amount: 40 } }],
      };
      const result = await rig.complete([call, "Refunded."], "Refund my order.");
      const { tools, raw } = rig.lastRequest;
      // A tool that is called from a script is declared in the description of the tool that runs scripts.
      // Droid names an MCP tool in a message, and offers it in full once the model has searched for it.
      const isNamed =
        tools.includes("ToolSearch") && timesShown(rig.scripted.requests[0] ?? rig.lastRequest, "_refund") > 0;
      assert.ok(
        isNamed || tools.some((name) => name.endsWith("refund")) || JSON.stringify(raw.body).includes("refund(args"),
        "The model was not offered the tool.",
      );
      assert.deepEqual(
        rig.approvals.map(({ tool, input }) => ({ tool, input })),
        [{ tool: "refund", input: { amount: 40 } }],
      );
      assert.deepEqual(rig.refunds, [40]);
      assert.deepEqual(statuses(result), ["completed"]);
      assert.match(resultText(rig), /Refunded 40 euros/);
      assert.equal(result.text, "Refunded.");
    },
  },
  {
    name: "parallel host tools",
    unless,
    async run(rig) {
      const result = await rig.complete([refund(11, 22), "Both done."], "Refund both orders.");
      assert.deepEqual(rig.refunds.toSorted(), [11, 22]);
      assert.equal(rig.approvals.length, 2);
      assert.deepEqual(statuses(result), ["completed", "completed"]);
      const { messages, results } = rig.lastRequest;
      const calls = messages.findLast((message) => message.role === "assistant")?.calls ?? [];
      const answered = calls.map(
        ({ id }) => /Refunded (\d+)/.exec(results.find(({ callId }) => callId === id)?.text ?? "")?.[1],
      );
      assert.deepEqual(answered, ["11", "22"]);
    },
  },
  {
    name: "invalid host tool input",
    unless,
    async run(rig) {
      await rig.complete([refund(5000), "That is too much."], "Refund a fortune.");
      assert.deepEqual([rig.refunds, rig.approvals], [[], []]);
      assert.match(resultText(rig), /amount|100/);
    },
  },
  {
    name: "denied host tool",
    unless,
    async run(rig) {
      const result = await rig.complete([refund(30), "I may not."], "Refund it again.", "deny");
      assert.deepEqual(rig.refunds, []);
      assert.equal(rig.approvals.length, 1);
      assert.deepEqual(statuses(result), ["denied"]);
      assert.ok(resultText(rig).includes(denialReason), "The model did not read the reason.");
    },
  },
  {
    name: "usage over steps",
    unless,
    async run(rig) {
      const first = { calls: [{ tool: "refund", input: { amount: 1 } }], usage: { inputTokens: 100, outputTokens: 7 } };
      const { usage } = await rig.complete(
        [first, { text: "Done.", usage: { inputTokens: 130, outputTokens: 4 } }],
        "Refund one.",
      );
      assert.deepEqual([usage.inputTokens, usage.outputTokens], [230, 11]);
    },
  },
  {
    name: "foreign history",
    async run(rig) {
      rig.newConversation();
      rig.foreign.script([
        { reasoning: "Unsigned thoughts.", calls: [{ tool: "refund", input: { amount: 77 } }] },
        "Order 42 is settled.",
      ]);
      const earlier = rig.chat.send("Settle order 42.", { model: "foreign" });
      assert.equal((await earlier.result).status, "completed");

      await rig.complete(["It was 77."], "How much was it?");
      const request = rig.lastRequest;
      const shown = ["Settle order 42", "Refunded 77 euros", "Order 42 is settled"].map((text) =>
        timesShown(request, text),
      );
      assert.deepEqual(shown, [1, 1, 1]);
      assert.deepEqual(rig.refunds, [], "A call from the history ran again.");
      const { provider } = rig;
      if (provider.kind === "agent" ? provider.capabilities.seed : provider.capabilities.tools)
        assert.ok(request.messages.some((message) => message.role === "tool" && message.text.includes("Refunded 77")));
    },
  },
];
