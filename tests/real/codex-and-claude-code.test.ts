/** What both agents must do alike, beyond the conformance suite. */
import { readdir, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { describe, expect, test } from "vitest";
import { childrenWith, endlessCommand, eventually, workbench } from "./support/workbench.ts";

const agents = [
  {
    name: "codex",
    create: codex,
    process: "app-server",
    files: ".codex/sessions",
    resume: ["exec", "--skip-git-repo-check", "resume"],
  },
  {
    name: "claude-code",
    create: claudeCode,
    process: "stream-json",
    files: ".claude/projects",
    resume: ["-p", "--resume"],
  },
] as const;

async function stamps(folder: string) {
  const names = (await readdir(folder, { recursive: true })).sort();
  return Promise.all(names.map(async (name) => [name, (await stat(join(folder, name))).mtimeMs]));
}

describe.each(agents)("$name", ({ name, create, process: words, files, resume }) => {
  test("runs neither a denied touch nor a capped tool with 5000, and tells the model why", async () => {
    const bench = await workbench(name, create, {
      policy: [{ effect: "command", match: "touch *", decision: "deny" }],
    });
    const { activities, status } = await bench.run([
      { calls: [{ shell: "touch denied.txt" }] },
      { calls: [{ tool: "refund", input: { amount: 5000 } }] },
      { calls: [{ tool: "refund", input: { amount: 50 } }] },
      { calls: [{ shell: "echo out; exit 3" }] },
      "Done.",
    ]);
    expect(status).toBe("completed");
    expect([bench.file("denied.txt"), bench.file("refunds.txt")]).toEqual([undefined, "50\n"]);
    expect(bench.approvals.map(({ title, input }) => title ?? input)).toEqual([{ amount: 50 }, "echo out; exit 3"]);
    expect(activities).toMatchObject([
      { kind: "command", status: "denied", title: "touch denied.txt" },
      { name: "refund", status: "failed" },
      { name: "refund", status: "completed" },
      { kind: "command", status: "failed", exitCode: 3, output: expect.stringContaining("out") },
    ]);
    expect(JSON.stringify(bench.server.requests[1]?.raw.body)).toContain("denied by the rule");
  });

  test("shows the approver what a write would replace, and not the model", async () => {
    const bench = await workbench(name, create);
    const path = join(bench.agent.cwd, "poem.txt");
    await writeFile(path, "roses\n");
    bench.answer = ({ diffs }) => ({ decision: diffs ? "deny" : "allow" });
    const { activities } = await bench.run([
      { calls: [{ read: path }] },
      { calls: [{ write: path, content: "tulips\n" }] },
      "Done.",
    ]);
    expect(bench.approvals.at(-1)?.diffs).toEqual([{ path, patch: expect.stringContaining("-roses\n+tulips\n") }]);
    expect(JSON.stringify(activities.at(-1)?.input)).not.toContain("roses");
    expect(bench.file("poem.txt")).toBe("roses\n");
  });

  test("takes over calls, results and images, catches up later, and reopens with its own resume command", async () => {
    const bench = await workbench(name, create);
    const elsewhere = async (...script: Parameters<typeof bench.foreign.script>[0] & unknown[]) => {
      bench.foreign.script(script);
      await bench.chat.send("Look into it.", { model: "foreign" }).text();
    };
    await elsewhere(
      { text: "Looking.", calls: [{ tool: "photo" }, { tool: "refund", input: { amount: 41 } }] },
      "Seen.",
    );
    await bench.run(["Taken over."], "Take over.");
    const sessionId = await bench.sessionId();
    await elsewhere({ calls: [{ tool: "refund", input: { amount: 42 } }] }, "Refunded again.");
    await bench.run(["Caught up."], "Catch up.");
    expect(await bench.sessionId()).toBe(sessionId);

    const results = (messages = bench.lastRequest.messages) =>
      messages.flatMap((message) => (message.role === "tool" ? [message.text.split("\n")[0]] : []));
    const expected = ["Parcel 7731", "Refunded 41", "Refunded 42"];
    expect([results(), bench.lastRequest.images, bench.server.rejections]).toEqual([expected, 1, []]);

    await bench.restart();
    bench.server.script(["From the terminal."]);
    const { stdout } = await bench.terminal(...resume, sessionId, "Still there?");
    expect([stdout.trim(), results(), bench.lastRequest.images]).toEqual(["From the terminal.", expected, 1]);

    const before = await stamps(join(bench.agent.home, files));
    expect(await bench.provider.sessions?.list({ cwd: bench.agent.cwd })).toMatchObject([
      { id: sessionId, cwd: bench.agent.cwd },
    ]);
    expect(await bench.provider.sessions?.list({ cwd: bench.agent.home })).toEqual([]);
    const { messages = [] } = (await bench.provider.sessions?.load(sessionId)) ?? {};
    expect(messages.map((message) => (message.role === "user" ? message.parts : message.text))).toEqual(
      [["Look into it."], "Looking.", "Parcel 7731", "Refunded 41", "Seen.", ["Take over."], "Taken over."]
        .concat([["Look into it."], "", "Refunded 42", "Refunded again.", ["Catch up."], "Caught up."])
        .concat([["Still there?"], "From the terminal."])
        .map((said) => (Array.isArray(said) ? [{ type: "text", text: said[0] }] : said)),
    );
    expect(messages[2]).toMatchObject({ name: "photo", attachments: [{ type: "image", mediaType: "image/png" }] });
    expect(await stamps(join(bench.agent.home, files))).toEqual(before);
    await expect(bench.provider.sessions?.load("../../nothing")).rejects.toMatchObject({ code: "not-found" });
  });

  test("after a restart it counts only the turn's usage and takes new instructions; a lost session is seeded anew", async () => {
    const bench = await workbench(name, create, { instructions: "Sign as Ada." });
    const reply = { text: "Hello.", usage: { inputTokens: 1000, outputTokens: 20, cacheReadTokens: 400 } };
    const first = await bench.run([reply], "The code is 5512.");
    const sessionId = await bench.sessionId();
    await bench.restart({ instructions: "Sign as Grace." });
    const second = await bench.run([reply]);
    expect(await bench.sessionId()).toBe(sessionId);
    expect(first.usage).toMatchObject({ inputTokens: 1000, outputTokens: 20, cacheReadTokens: 400 });
    expect(second.usage).toEqual({
      ...first.usage,
      costUsd: first.usage.costUsd && expect.closeTo(first.usage.costUsd, 8),
    });
    expect(bench.lastRequest.instructions).toContain("Sign as Grace.");

    await bench.restart();
    await rm(join(bench.agent.home, files), { recursive: true });
    const third = await bench.run(["Still here."]);
    expect([third.text, third.notices.map(({ code }) => code)]).toEqual(["Still here.", ["session-lost"]]);
    expect(JSON.stringify(bench.lastRequest.messages)).toContain("5512");
  });

  test("a SIGKILL fails the turn, leaves no command running, and the next turn starts it again", async () => {
    const bench = await workbench(name, create);
    const command = endlessCommand();
    const turn = bench.begin([{ calls: [{ shell: `true && ${command.line}` }] }, { hold: true }]);
    await eventually(async () => expect(await command.isRunning()).toBe(true));
    for (const pid of await childrenWith(words)) process.kill(pid, "SIGKILL");
    expect((await turn.result).error).toMatchObject({
      code: "cli-crashed",
      message: expect.stringContaining("SIGKILL"),
    });
    expect(await command.isRunning()).toBe(false);
    expect((await bench.run(["Back."])).text).toBe("Back.");
  });

  test("a cancel withdraws a pending approval, and a late yes runs nothing", async () => {
    const bench = await workbench(name, create);
    const answer = Promise.withResolvers<{ decision: "allow" }>();
    bench.answer = () => answer.promise;
    const turn = bench.begin([{ calls: [{ shell: "touch late.txt" }] }, { hold: true }]);
    await eventually(() => expect(bench.approvals).toHaveLength(1));
    await turn.cancel();
    answer.resolve({ decision: "allow" });
    expect([(await turn.result).status, (await bench.run(["Next."])).text]).toEqual(["cancelled", "Next."]);
    expect(bench.file("late.txt")).toBeUndefined();
  });

  test("reports its status and models, and leaves no process behind", async () => {
    const { provider, agent } = await workbench(name, create);
    const status = await provider.status();
    expect(status).toMatchObject({ available: true, installed: true, version: expect.stringMatching(/^\d+\.\d+/) });
    expect(status.detail).toBeUndefined();
    expect(await provider.models()).toContainEqual(
      expect.objectContaining({ id: agent.model, efforts: expect.arrayContaining(["high"]) }),
    );
    await eventually(async () => expect(await childrenWith(words)).toEqual([]));

    const args = name === "codex" ? ["-c", "model_providers.mock.requires_openai_auth=true"] : [];
    const stranger = create({ ...agent.options, args, env: { ...agent.options.env, ANTHROPIC_API_KEY: undefined } });
    const signedOut = await stranger.status();
    await stranger.close?.();
    expect(signedOut).toMatchObject({ available: false, signedIn: false, detail: expect.stringContaining("login") });
    expect(await childrenWith(words)).toEqual([]);
  });
});
