// A turn with parallel tools and approvals, the same in every process that takes it up.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Orchestrator } from "@turnwise/core";
import { defineModel } from "@turnwise/providers";
import { defineTool } from "@turnwise/tools";
import type { Store } from "@turnwise/transcript/store";

export const steps = [["look", "pay_ann"], ["pay_bob", "pay_thief"], ["mail"]];

export const answerTo = ({ tool }) => ({ decision: tool === "pay_thief" ? "deny" : "allow" }) as const;

/** Each action adds a line to the file `actions`. `tick` is called at each place where a crash would differ. */
export function payroll(store: Store, actions: string, tick = () => {}): Orchestrator {
  const model = defineModel({
    id: "clerk",
    async step({ messages }, emit) {
      const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
      const names = steps[turn.filter(({ role }) => role === "assistant").length];
      for (const text of names ? ["Work", "ing."] : ["All ", "paid."]) {
        emit({ type: "content.delta", text });
        await sleep(1);
        tick();
      }
      for (const [index, name] of names?.entries() ?? []) emit({ type: "call.delta", index, name, text: "{" });
      await sleep(1);
      tick();
      return { calls: names?.map((name) => ({ name, input: {} })) };
    },
  });
  const tools = steps.flat().map((name) =>
    defineTool({
      name,
      description: name,
      needsApproval: name.startsWith("pay"),
      async execute(_, { turnId, progress }) {
        tick();
        appendFileSync(actions, `${turnId} ${name}\n`);
        tick();
        progress("On it.");
        await sleep(1);
        return "Done.";
      },
    }),
  );
  return new Orchestrator({ providers: [model], tools, store, approve: "inbox" });
}
