// What may not outlive a redaction, and what may not get in by an import.
import { defineAgent } from "@turnwise/providers";
import { fakeModel } from "@turnwise/testing";
import { describe, expect, test } from "vitest";
import { call, open, setUp, tool, until } from "../core/support.ts";

const image = { type: "image", mediaType: "image/png", data: Buffer.alloc(50_000, 1).toString("base64") };

/** An agent that emits these events on each prompt. */
function agentWith(...events) {
  const hosts = [];
  const agent = defineAgent({
    id: "agent",
    async open(_, host) {
      hosts.push(host);
      async function prompt() {
        for (const event of events.splice(0)) host.emit(event);
        return {};
      }
      return { id: "session", state: { tasks: ["s3cret"] }, prompt, async cancel() {}, async close() {} };
    },
  });
  return { agent, hosts };
}

describe("redacting a turn", () => {
  test("takes it from the plan, memories and instructions that later turns were given", async () => {
    const { agent } = agentWith({ type: "plan.updated", entries: [{ text: "Use s3cret", status: "pending" }] });
    let memory = "s3cret";
    const sections = () => [{ name: "memories", placement: "turn", text: memory }];
    const erase = () => {
      memory = "";
    };
    const { chat, model } = setUp(() => "ok", { providers: [agent], plugins: [{ name: "memory", sections, erase }] });
    const first = chat.send("Mine is s3cret", { model: "agent", instructions: "Know s3cret" });
    await first.result;
    await chat.continue().result;
    await chat.send("Two", { model: "fake" }).result;
    await chat.redact({ turnIds: [first.id] });
    await chat.send("Three").result;
    expect(JSON.stringify([await chat.export(), model.requests.at(-1).messages])).not.toContain("s3cret");
  });

  test("keeps which provider finished it", async () => {
    const { chat } = setUp([{ fault: { status: 429 } }], { providers: [fakeModel(["ok"], { id: "next" })] });
    const turn = chat.send("Hi", { model: ["fake", "next"] });
    await turn.result;
    await chat.redact({ turnIds: [turn.id] });
    expect((await chat.state()).turns[0].model).toBe("next");
  });
});

describe("redacting text", () => {
  test.each([
    ["this process", (app) => app],
    ["another", (_, store) => open({ providers: [], store })],
  ])("in %s is not undone by the end of a background command", async (_, redactor) => {
    const activity = { id: "job", name: "bash", input: { command: "serve s3cret" }, status: "background" };
    const { agent, hosts } = agentWith({ type: "activity.upsert", activity });
    const { app, chat, store } = setUp([], { providers: [agent] });
    await chat.send("Serve", { model: "agent" }).result;
    await redactor(app, store).conversation({ id: "c" }).redact({ text: "s3cret" });
    hosts[0].emit({ type: "activity.upsert", activity: { id: "job", status: "completed", output: "had s3cret" } });
    await until(async () => (await chat.state()).turns[0].entries[0].activity.status !== "background");
    expect(await chat.export()).not.toContain("s3cret");
  });

  test("finds it in a vendor's own data", async () => {
    const model = { ...fakeModel([]), step: async () => ({ vendor: { thinking: "s3cret" } }) };
    const chat = open({ providers: [model] }).conversation();
    await chat.send("Hi").result;
    await chat.redact({ text: "s3cret" });
    expect(await chat.export()).not.toContain("s3cret");
  });

  test("leaves a log that still imports, however much the pattern matches", async () => {
    const { app, chat } = setUp([call("look"), "ok"], { tools: [tool("look", () => "seen")] });
    await chat.send("Hi", { settings: { toolChoice: "required" } }).result;
    await chat.redact({ text: /.+/ });
    const copy = await app.conversations.import(await chat.export());
    expect((await copy.state()).turns).toEqual((await chat.state()).turns);
  });
});

test.each([{ turnIds: "abc" }, { text: 4417 }])("redact(%j) is refused as bad input", async (what) => {
  const { chat } = setUp(["ok"]);
  await chat.send("Hi").result;
  await expect(chat.redact(what)).rejects.toMatchObject({ code: "invalid-input" });
});

test("an export in a format that we do not have is refused", async () => {
  const { chat } = setUp(["ok"]);
  await chat.send("Hi").result;
  await expect(chat.export("md")).rejects.toMatchObject({ code: "invalid-input" });
});

describe("an import", () => {
  async function exported() {
    const { app, chat } = setUp(["ok"]);
    await chat.send([{ type: "text", text: "Grüße" }, image]).result;
    return { app, text: await chat.export() };
  }

  test.each([
    ["UTF-8", (text) => Buffer.from(text)],
    ["UTF-16, as PowerShell saves it", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
  ])("takes a file's bytes in %s", async (_, save) => {
    const { app, text } = await exported();
    expect((await (await app.conversations.import(save(text))).info()).title).toBe("Grüße");
  });

  test.each([
    ["bytes that are not UTF-8", (text) => Buffer.from(text, "latin1"), /line 1: it is not UTF-8/],
    ["an attachment that is not there", (text) => text.replace('"blob":"', '"blob":"x'), /line 2: its attachment/],
    ["two exports in one file", (text) => text + text, /line 9: it comes after the end/],
  ])("refuses %s, naming the line", async (_, damage, message) => {
    const { app, text } = await exported();
    const refusal = { code: "invalid-import", message: expect.stringMatching(message) };
    await expect(app.conversations.import(damage(text))).rejects.toMatchObject(refusal);
    expect((await app.conversations.list()).items).toHaveLength(1);
  });

  test.each([
    { role: "tool", content: "42", tool_call_id: "a" },
    { role: "assistant", content: "", tool_calls: [{ id: "a" }] },
    { role: "assistant", text: "No calls" },
    { role: "user", parts: "Hi" },
    { role: "tool", callId: "nobody's", name: "ls", text: "", isError: false },
    { role: "system", content: "Be brief" },
    null,
  ])("refuses the message %j instead of misreading it", async (message) => {
    const messages = [{ role: "user", content: "Hi" }, message];
    const refusal = { code: "invalid-input", message: expect.stringContaining("Message 1") };
    await expect(open({ providers: [] }).conversations.import({ messages })).rejects.toMatchObject(refusal);
  });

  test.each([[undefined], [{}], [[]], [{ messages: "Hi" }]])("refuses the source %j", async (source) => {
    await expect(open({ providers: [] }).conversations.import(source)).rejects.toMatchObject({ code: "invalid-input" });
  });

  test("keeps large attachments out of the log", async () => {
    const { app, model } = setUp(["ok"]);
    const chat = await app.conversations.import({ messages: [{ role: "user", parts: [image] }] });
    expect(JSON.stringify(await chat.events()).length).toBeLessThan(2000);
    await chat.send("What is it?").result;
    expect(model.requests[0].messages[0].parts).toEqual([image]);
  });
});
