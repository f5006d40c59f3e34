import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { providerConformance } from "@turnwise/testing";
import { afterAll, expect, onTestFinished, test } from "vitest";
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

const noFailures = "Acme's protocol has no message for a failure";

providerConformance({
  name: "acme",
  test,
  afterAll,
  skip: {
    reasoning: "Acme does not show its reasoning",
    usage: "Acme does not report usage",
    401: noFailures,
    429: noFailures,
    500: noFailures,
  },
  omit: [
    "reasoning",
    "usage",
    "401",
    "429",
    "500",
    // Acme takes no images or host tools, asks only about commands, and cannot run in a sandbox.
    "images",
    "host tool",
    "parallel host tools",
    "invalid host tool input",
    "denied host tool",
    "usage over steps",
    "allowed write",
    "denied write",
    "secret files",
    "Turnwise's data",
    "search",
    "diff of an unreadable file",
    "files that run later",
    "redirect",
    "sandbox",
  ],
  setup({ baseURL }) {
    const home = mkdtempSync(join(tmpdir(), "acme-"));
    const args = [join(import.meta.dirname, "support/acme.ts"), baseURL];
    const env = { PATH: process.env.PATH, HOME: home, ACME_API_KEY: "made-up-key-0123456789" };
    const options = { command: process.execPath, args, env };
    return {
      provider: () => acme({ ...options, inheritEnv: false }),
      factory: { module: import.meta.resolve("../../examples/custom-agent.ts"), name: "acme", options },
      home,
      calls: { shell: (line) => ({ name: "perform", input: { line } }) },
      close: () => rmSync(home, { recursive: true }),
    };
  },
});
