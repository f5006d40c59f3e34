import assert from "node:assert/strict";
import { descendants, withoutPs } from "./processes.ts";
import { type Case, timesShown, unlessAgent } from "./rig.ts";

/** The agent's program is killed in the middle of an answer. */
export const crashCase: Case = {
  name: "crash",
  unless: (provider) => unlessAgent(provider) || withoutPs(),
  async run(rig) {
    await rig.restart();
    rig.newConversation();
    const others = new Set((await descendants()).map(({ id }) => id));
    const turn = rig.begin([{ text: "Half of an", hold: true }], "The code is 4186.");
    await rig.untilAnswering();
    const started = (await descendants()).filter(({ id }) => !others.has(id));
    if (started.length === 0) {
      await turn.cancel();
      return "it starts no program";
    }
    for (const { id } of started) kill(id);

    const { error } = await rig.end(turn, "failed");
    assert.equal(error?.code, "cli-crashed", `Expected cli-crashed, not ${error?.code}: ${error?.message}`);
    assert.equal((await rig.complete(["Back again."], "What was the code?")).text, "Back again.");
    assert.ok(timesShown(rig.lastRequest, "The code is 4186.") > 0, "The message before the crash was lost.");
    return undefined;
  },
};

function kill(id: number): void {
  try {
    process.kill(id, "SIGKILL");
  } catch {
    // It has ended with its parent.
  }
}
