import { Orchestrator } from "@turnwise/core";
import { expect, onTestFinished, test } from "vitest";
import { acme } from "../../examples/custom-agent.ts";

const source = `
  const send = (message) => console.log(JSON.stringify(message));
  require("readline").createInterface(process.stdin).on("line", (line) => {
    const { type, input, decision } = JSON.parse(line);
    if (type === "prompt" && input.at(-1).text === "Crash") process.exit(3);
    if (type === "prompt") return send({ type: "ask", id: "1", text: input.at(-1).text });
    if (decision === "allow") send({ type: "ran", id: "1", text: "Built." });
    send({ type: "say", id: "answer", text: decision });
    send({ type: "done" });
  });`;

test("the custom agent asks the policy, and reports a crash", async () => {
  const app = new Orchestrator({
    providers: [acme({ command: process.execPath, args: ["-e", source, "--"] })],
    policy: [
      { effect: "command", match: "make", decision: "allow" },
      { effect: "command", match: "rm *", decision: "deny" },
    ],
  });
  onTestFinished(() => app.close());
  const send = (text) => app.conversation({ model: "acme" }).send(text).text();
  expect([await send("make"), await send("rm x")]).toEqual(["allow", "deny"]);
  await expect(send("Crash")).rejects.toMatchObject({ code: "cli-crashed" });
});
