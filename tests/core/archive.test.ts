import { fakeAgent } from "@turnwise/testing";
import { describe, expect, test } from "vitest";
import { call, nextRequest, outline, refund, refundTool, setUp, tool, until } from "./support.ts";

const image = { type: "image", mediaType: "image/png", data: Buffer.alloc(50_000, 1).toString("base64") };
const echo = ({ prompt, results }) =>
  prompt === "two" && results.length === 0 ? call("lookup", { id: "s3cret" }) : `re ${prompt}`;

async function conversation(options = {}) {
  const context = setUp(echo, { tools: [tool("lookup", () => ({ id: "s3cret" }))], ...options });
  const turns = [
    context.chat.send([{ type: "text", text: "one" }, image]),
    context.chat.send("two"),
    context.chat.send("three"),
  ];
  await turns[2].result;
  return { ...context, turns };
}

describe("fork", () => {
  test("branches at any turn, with attachments, and leaves the original alone", async () => {
    const { chat, model, turns } = await conversation();
    const before = await chat.events();
    const edited = await chat.fork({ before: turns[1].id });
    expect(await chat.events()).toEqual(before);
    const longer = await chat.fork({ through: turns[1].id });
    await chat.delete();
    await edited.send("other").result;
    expect(outline(model.requests.at(-1).messages)).toEqual([
      "user: one | <image>",
      "assistant: re one",
      "user: other",
    ]);
    expect(model.requests.at(-1).messages[0].parts[1]).toEqual(image);
    expect((await longer.state()).turns).toHaveLength(2);
  });

  test("never shares an agent's session", async () => {
    const agent = fakeAgent(({ prompt }) => `re ${prompt}`);
    const { chat } = setUp([], { providers: [agent] });
    await chat.send("one", { model: "fake-agent" }).result;
    await (await chat.fork()).send("branch").result;
    await chat.send("trunk").result;
    expect(outline(agent.requests.at(-1).messages)).toEqual(["user: one", "assistant: re one", "user: trunk"]);
  });
});

describe("export and import", () => {
  test.each([
    ["as written", (text) => text],
    ["with a BOM, CRLF and blank lines", (text) => `\uFEFF${text.replaceAll("\n", "\r\n\r\n")}`],
    ["with no last newline", (text) => text.trimEnd()],
  ])("give the same conversation %s", async (_, save) => {
    const { app, chat, model } = await conversation();
    const copy = await app.conversations.import(save(await chat.export()));
    expect(await copy.state()).toEqual(await chat.state());
    await copy.send("four").result;
    await chat.send("four").result;
    expect(model.requests.at(-2).messages).toEqual(model.requests.at(-1).messages);
  });

  test.each([
    ["a broken line", (lines) => lines.with(3, lines[3].slice(0, 30)), /line 4: it is not JSON/],
    ["a wrong field", (lines) => lines.with(1, lines[1].replace('"input":[', '"input":[7,')), /line 2: input\.0/],
    ["a missing line", (lines) => lines.filter((line) => !line.includes("step.completed")), /counts \d+ lines/],
    ["lines out of order", (lines) => [lines[0], lines[1], lines[3], lines[2], ...lines.slice(4)], /line 4: its seq/],
    ["a cut file", (lines) => lines.slice(0, 6), /line 6: the export stops/],
    ["a changed attachment", (lines) => lines.map((line) => line.replace("AQEB", "AQEC")), /does not match its key/],
    ["another kind of file", () => ['{"a":1}'], /line 1: it is not the header/],
    ["a later version", (lines) => lines.with(0, lines[0].replace('"version":1', '"version":2')), /Upgrade Turnwise/],
  ])("refuse %s whole", async (_, damage, message) => {
    const { app, chat } = await conversation();
    await expect(app.conversations.import(damage((await chat.export()).split("\n")).join("\n"))).rejects.toThrow(
      message,
    );
    expect((await app.conversations.list()).items).toHaveLength(1);
  });

  test("end a turn that was waiting, so that an import can run nothing", async () => {
    const { app, chat } = setUp([refund()], { tools: [refundTool().tool], approve: "inbox" });
    chat.send("Go");
    await nextRequest(app);
    const copy = await app.conversations.import(await chat.export());
    expect(await copy.state()).toMatchObject({
      requests: [],
      turns: [{ status: "failed", entries: [{ activity: { status: "cancelled" } }] }],
    });
  });

  test("take neutral messages, pairing a call that has no result", async () => {
    const { app, model } = setUp(["ok"]);
    const calls = ["a", "b"].map((id) => ({ id, name: "ls", input: {} }));
    const messages = [
      { role: "user", content: "Hi" },
      { role: "assistant", text: "", calls },
      { role: "tool", callId: "b", name: "ls", text: "B", isError: false },
    ];
    await (await app.conversations.import({ messages })).send("Next").result;
    expect(outline(model.requests[0].messages)).toEqual([
      "user: Hi",
      "assistant: ls() ls()",
      expect.stringContaining("interrupted"),
      "tool: B",
      "user: Next",
    ]);
  });

  test("write Markdown in which content stays content", async () => {
    const { chat } = setUp([call("page"), "<script>x</script> and `<b>`\n```html\n<i>"], {
      tools: [tool("page", () => "```\n# Out")],
    });
    await chat.send("Hi").result;
    expect(await chat.export("markdown")).toBe(
      "# Hi\n\n## User\n\n> Hi\n\n## Assistant (fake)\n\n**page** (completed)\n\n```json\n{}\n```\n\n````text\n```\n# Out\n````\n\n&lt;script>x&lt;/script> and `<b>`\n```html\n<i>\n```\n",
    );
  });
});

describe("erasing", () => {
  test("text takes it from the log, the title, files and what providers are told", async () => {
    const agent = fakeAgent(() => "fine");
    const { chat } = setUp(echo, { providers: [agent], tools: [tool("lookup", () => ({ id: "s3cret" }))] });
    await chat.send([
      { type: "text", text: "my s3cret" },
      { type: "file", mediaType: "text/plain", data: btoa("a s3cret".repeat(5000)) },
    ]).result;
    await chat.send("two").result;
    await chat.send("three", { model: "fake-agent" }).result;
    await chat.redact({ text: "s3cret" });
    await chat.send("four").result;
    expect(JSON.stringify([await chat.export(), await chat.info(), agent.requests.at(-1).messages])).not.toContain(
      "s3cret",
    );
    expect((await chat.info()).title).toBe("my [redacted]");
    expect(outline(agent.requests.at(-1).messages)).toContain('tool: {"id":"[redacted]"}');
  });

  test("a turn keeps its audit trail, drops its attachments and tells plugins", async () => {
    const erased = [];
    const { app, chat, turns } = await conversation({
      plugins: [{ name: "memory", erase: (target) => void erased.push(target) }],
    });
    const { blob } = (await chat.state()).turns[0].input[1];
    await chat.redact({ turnIds: [turns[0].id, turns[1].id] });
    expect(await chat.export()).not.toMatch(/s3cret|re one/);
    expect(await chat.blob(blob)).toBeUndefined();
    expect((await app.audit.list()).items).toMatchObject([{ tool: "lookup", decision: "allow", input: {} }]);
    expect(await chat.send("four").text()).toBe("re four");
    await chat.delete();
    expect(erased).toEqual([{ conversationId: "c", turnIds: [turns[0].id, turns[1].id] }, { conversationId: "c" }]);
  });

  test("is refused in a running turn, while deleting cancels it", async () => {
    const { chat, model } = setUp([{ hold: true }, "New"]);
    const turn = chat.send("Go");
    await model.waitForRequest();
    await expect(chat.redact({ text: "Go" })).rejects.toMatchObject({ code: "conflict" });
    await chat.delete();
    expect([(await turn.result).status, await chat.info()]).toEqual(["cancelled", undefined]);
    await chat.send("Fresh").result;
    expect(outline(model.requests[1].messages)).toEqual(["user: Fresh"]);
  });
});

test("a message that another process sends during a redaction keeps its attachment", async () => {
  const erasing = Promise.withResolvers();
  const slow = {
    name: "slow",
    async erase() {
      erasing.resolve();
      await until(async () => (await store.commands("c")).some(({ type }) => type === "send"));
    },
  };
  const { chat, store } = setUp(() => "Done.", { plugins: [slow] });
  const other = setUp(() => "Done.", { store });
  await chat.send("s3cret").result;
  const redacted = chat.redact({ text: "s3cret" });
  await erasing.promise;
  expect(await other.chat.send([image]).text()).toBe("Done.");
  await redacted;
});
