import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { team } from "@turnwise/core/team";
import { telemetry } from "@turnwise/core/telemetry";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { fileTools } from "@turnwise/tools/fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { docx, paragraph, pdf, SCAN } from "../knowledge/samples.ts";
import { call, nextRequest, open, setUp, tool } from "./support.ts";

const CARD = "4111 1111 1111 1111";
const redact = async (text) =>
  (await governance({ pii: "redact" }).content([{ type: "text", text }], "input", { notice() {} }))[0].text;

describe("personal data", () => {
  test.each([
    ["Write to ada.l+x@example.co.uk.", "Write to [redacted email]."],
    ["josé@example.org", "[redacted email]"],
    [`Card ${CARD} 12/29`, "Card [redacted card] 12/29"],
    ["5555-5555-5555-4444, 378282246310005", "[redacted card], [redacted card]"],
    ["7,4111111111111111,9", "7,[redacted card],9"],
    ['{"note":"pay\\n4111111111111111"}', '{"note":"pay\\n[redacted card]"}'],
    ["GB82 WEST 1234 5698 7654 32 NOW", "[redacted iban] NOW"],
    ["DE89370400440532013000", "[redacted iban]"],
    ["+44 20 7946 0958 or (415) 555-0132 or 415-555-0132", "[redacted phone] or [redacted phone] or [redacted phone]"],
    ["+14155550132, 020 7946 0958", "[redacted phone], [redacted phone]"],
    [`key=sk-ant-${"aB3".repeat(12)};`, "key=[redacted api-key];"],
    [`ghp_${"aB3".repeat(12)} AKIA${"A1".repeat(8)}`, "[redacted api-key] [redacted api-key]"],
    ["4111\u00a01111\u00a01111\u00a01111 or 4111.1111.1111.1111", "[redacted card] or [redacted card]"],
    ["4111 - 1111 - 1111 - 1111, 3782 822463 10005", "[redacted card], [redacted card]"],
    ["@@\n-4111111111111111\n+5555555555554444", "@@\n-[redacted card]\n+[redacted card]"],
    ["de89 3704 0044 0532 0130 00 and then", "[redacted iban] and then"],
    ["DE89\u202f3704\u202f0044\u202f0532\u202f0130\u202f00", "[redacted iban]"],
    ["GB82-WEST-1234-5698-7654-32", "[redacted iban]"],
    [
      "(415) 555 0132, 415\u2011555\u20110132, +49 (0)30/1234567",
      "[redacted phone], [redacted phone], [redacted phone]",
    ],
    [
      '{"phoneNumber": "4155550132"} Tel.: 0049 171 1234567',
      '{"phoneNumber": "[redacted phone]"} Tel.: [redacted phone]',
    ],
    ["My phone number is 415 555 0132.", "My phone number is [redacted phone]."],
    [
      "o'brien@example.ie, 'ada@example.com'(x), ada@example.com(work)",
      "[redacted email], '[redacted email]'(x), [redacted email](work)",
    ],
    ["_ada@example.de_ /reset?to=ada%40example.com&x", "[redacted email]_ /reset?to=[redacted email]&x"],
    [`请联系ada@example.com${"获取".repeat(20)}`, `请联系[redacted email]${"获取".repeat(20)}`],
    [`aws_secret_access_key = ${"aB3/".repeat(10)}`, "aws_secret_access_key = [redacted api-key]"],
    [`whsec_${"aB3".repeat(12)} SG.${"a1".repeat(11)}.${"B".repeat(43)}`, "[redacted api-key] [redacted api-key]"],
  ])("is redacted in %s", async (text, expected) => expect(await redact(text)).toBe(expected));

  test.each([
    "4111 1111 1111 1112 fails its checksum, as GB82 WEST 1234 5698 7654 33 does",
    "Order 1234567890 at 1735689600000 on 2026-01-02 03:04:05, for 1,234,567.89",
    "0.4111111111111111 and +37.7749295 and 192.168.100.200 and v1.2.3+20260102",
    "npm i zod@4.1.0 @scope/name; git@example.com:a/b.git; logo@2x.png; a@b.matmul(c)",
    "123e4567-e89b-12d3-a456-426614174000 and sk-learn-model-selection-tutorial",
    "hotel: 123456789, mobile 2024 2025, 200 300 4000, at12 then more words, ./zod%404.1.0.tgz",
  ])("is not found in %s", async (text) => expect(await redact(text)).toBe(text));

  test("reaches neither model, log nor trace, from input, steering, attachments or results", async () => {
    const lines = [];
    const agent = fakeAgent([{ ...call("customer"), hold: true }, "ok"]);
    const plugins = [
      governance({ pii: "redact" }),
      telemetry({ content: true, env: {}, log: (line) => lines.push(line) }),
    ];
    const app = open({ providers: [agent], plugins, tools: [tool("customer", () => ({ card: CARD }))] });
    const chat = app.conversation();
    const turn = chat.send([
      { type: "text", text: CARD },
      { type: "file", mediaType: "text/csv", name: "a.csv", data: btoa(`card\r\n${CARD}`) },
    ]);
    await agent.waitForRequest();
    await turn.steer(`Also ${CARD}`);
    agent.release();
    await turn.result;
    const everything = [await chat.export(), await chat.info(), agent.requests.map(({ messages }) => messages)];
    await app.close();
    expect(JSON.stringify([everything, lines])).not.toMatch(/4111 /);
    expect(JSON.stringify(agent.requests[1].messages).match(/redacted card/g)).toHaveLength(4);
    expect(lines.join()).toContain("redacted card");
  });

  test("is kept out of a tool's title, diffs and errors, while the edit is made as it was approved", async () => {
    const cwd = mkdtempSync(join(tmpdir(), "turnwise-governance-"));
    onTestFinished(() => rmSync(cwd, { recursive: true }));
    writeFileSync(join(cwd, "a.txt"), `${CARD}\n`);
    const lookup = (describe) => ({ describe });
    const tools = [
      ...fileTools(),
      tool(
        "titled",
        () => "ok",
        lookup(() => ({ actions: [{ effect: "tool" }], title: `Charge ${CARD}` })),
      ),
      tool(
        "broken",
        () => "ok",
        lookup(() => Promise.reject(new Error(`${CARD} has expired`))),
      ),
    ];
    const script = [call("titled"), call("broken"), call("fs_write", { path: "a.txt", content: "gone\n" }), "ok"];
    const { app, model } = setUp(script, { tools, approve: "inbox", plugins: [governance({ pii: "redact" })] });
    const chat = app.conversation({ cwd });
    const turn = chat.send("Go");
    const request = await nextRequest(app);
    expect(request.diffs[0].patch).toContain("-[redacted card]");
    await app.requests.answer(request.id, { decision: "allow" });
    expect((await turn.result).activities).toMatchObject([
      { title: "Charge [redacted card]" },
      { output: "[redacted card] has expired" },
      { status: "completed" },
    ]);
    expect(readFileSync(join(cwd, "a.txt"), "utf8")).toBe("gone\n");
    expect((await chat.export()) + JSON.stringify(model.requests)).not.toContain(CARD);
  });

  test.each(["inbox", "hook"])("is kept out of answers and denials that come by the %s", async (way) => {
    const denial = { decision: "deny", reason: `Use ${CARD}` };
    const answers = [["help@example.com", CARD]];
    const tools = [
      tool("pay", () => "ok", { needsApproval: true }),
      tool(
        "which",
        async (_, { ask }) =>
          (await ask([{ text: "?", options: [{ label: "help@example.com" }] }]))[0][0] === answers[0][0],
      ),
    ];
    const hooks = way === "hook" ? { approve: () => denial, ask: () => answers } : { approve: "inbox" };
    const plugins = [governance({ pii: "redact" })];
    const { app, chat, model } = setUp([call("pay"), call("which"), "ok"], { tools, plugins, ...hooks });
    const turn = chat.send("Go");
    for (const answer of way === "inbox" ? [denial, { decision: "allow", answers }] : [])
      await app.requests.answer((await nextRequest(app)).id, answer);
    expect((await turn.result).activities.map(({ output }) => output)).toEqual([
      expect.stringContaining("Use [redacted card]"),
      true,
    ]);
    expect((await chat.export()) + JSON.stringify(model.requests)).not.toContain(CARD);
  });

  test.each([
    ["redact", "completed"],
    ["block", "failed"],
  ])("is kept out of a turn's instructions and of text that calls itself an image, under %s", async (pii, status) => {
    const { chat, model } = setUp(() => "ok", { plugins: [governance({ pii })] });
    const drawing = { type: "image", mediaType: "image/svg+xml", data: btoa(`<text>${CARD}</text>`) };
    const turns = [chat.send("Hi", { instructions: `Their card is ${CARD}` }), chat.send([drawing])];
    for (const turn of turns) expect((await turn.result).status).toBe(status);
    const seen = (await chat.export()) + JSON.stringify(model.requests);
    expect([seen.includes(CARD), seen.includes(drawing.data)]).toEqual([false, false]);
  });

  test("can warn, block by a custom rule, and refuse a file that it cannot read", async () => {
    const plugins = [
      governance({ pii: { email: "warn" }, content: [{ name: "codename", pattern: "Project (X)", action: "block" }] }),
    ];
    const { chat, model } = setUp(["ok", call("leak")], { plugins, tools: [tool("leak", () => "project (x)")] });
    await chat.send("a@example.com").result;
    expect([model.requests[0].prompt, (await chat.events())[1]]).toMatchObject([
      "a@example.com",
      { type: "notice", code: "governance" },
    ]);
    for (const input of ["On PROJECT (X)", "Go", [{ type: "file", mediaType: "application/zip", data: "UEsAAA==" }]]) {
      expect((await chat.send(input).result).error).toMatchObject({
        code: "blocked",
        message: expect.stringContaining('"codename"'),
      });
    }
    expect(await chat.export()).not.toMatch(/project \(x\)/i);
  });
});

test("the allowlist holds for turns, fallbacks, workers and summarizers", async () => {
  const cloud = fakeModel(() => "leak", { id: "cloud" });
  const local = fakeModel(
    ({ model, tools, results }) => {
      if (model === "down") return { fault: { status: 503 } };
      return (
        results[0]?.text ??
        (tools.includes("delegate") ? call("delegate", { role: "far", task: "x" }) : "y".repeat(4000))
      );
    },
    { id: "local", contextTokens: 2000 },
  );
  const crew = team({ id: "crew", planner: "local", roles: { far: { model: "cloud", description: "Far" } } });
  const app = open({
    providers: [local, cloud, crew],
    summarizer: "cloud",
    plugins: [governance({ models: ["local/*", "crew"] })],
  });
  const refusal = /rule "models": cloud is not/;
  const refused = app.conversation();
  await expect(refused.send("private", { model: "cloud" }).text()).rejects.toThrow(refusal);
  expect(await refused.export()).not.toContain("private");
  await expect(app.chat("Hi", { model: ["local/down", "cloud"] })).rejects.toThrow(refusal);
  expect(await app.chat("Hi", { model: "crew" })).toMatch(refusal);
  const long = app.conversation();
  await Promise.all([long.send("a").result, long.send("b").result]);
  await expect(long.send("c").text()).rejects.toThrow(refusal);
  expect(cloud.requests).toEqual([]);
});

describe("limits", () => {
  const limited = (limits, store = memoryStore(), script = () => "ok") =>
    setUp(script, { store, tools: [tool("noop", () => "")], plugins: [governance({ limits })] });
  const send = async (app, options) => (await app.conversation(options).send("Hi").result).error?.message ?? "ok";

  test("count per user and organization, survive a restart and a delete, and lift with time", async () => {
    const store = memoryStore();
    const limits = [
      { per: "user", windowMs: 60_000, requests: 1 },
      { per: "organization", windowMs: 60_000, tokens: 30 },
    ];
    const metadata = { organization: "acme" };
    const { app: first } = limited(limits, store);
    expect(await send(first, { id: "gone", owner: "ada", metadata })).toBe("ok");
    await first.conversation({ id: "gone" }).fork();
    await first.conversation({ id: "gone" }).delete();

    const { app } = limited(limits, store);
    expect(await send(app, { owner: "ada", metadata })).toContain("limits.user.requests");
    expect(await send(app, { owner: "bob", metadata })).toBe("ok");
    expect(await send(app, { owner: "cy", metadata })).toContain("limits.organization.tokens");
    expect(await send(app, { owner: "cy" })).toBe("ok");
    const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 61_000);
    onTestFinished(() => clock.mockRestore());
    expect(await send(app, { owner: "ada", metadata })).toBe("ok");
  });

  test("stop a turn between steps", async () => {
    const { chat, model } = limited([{ per: "user", windowMs: 60_000, tokens: 40 }], undefined, () => call("noop"));
    expect((await chat.send("Go").result).error.code).toBe("blocked");
    expect(model.requests).toHaveLength(3);
  });

  test("hold against a burst", async () => {
    const { app, model } = limited([{ per: "user", windowMs: 60_000, requests: 3 }]);
    await Promise.all(Array.from({ length: 10 }, () => send(app, { owner: "ada" })));
    expect(model.requests).toHaveLength(3);
  });
});

test.each([{ pii: "mask" }, { pii: { ssn: "block" } }, { models: "local" }, { limits: [{ per: "user", tokens: 1 }] }])(
  "%o is refused",
  (options) => {
    expect(() => governance(options)).toThrow(expect.objectContaining({ code: "invalid-config" }));
  },
);

describe("a document", () => {
  const attach = (data) => [
    { type: "file", mediaType: "application/octet-stream", data: Buffer.from(data).toString("base64") },
  ];

  test("that was read only in part is refused, or under a warning, said to be unchecked", async () => {
    const input = attach(pdf("Hello", SCAN));
    const strict = setUp(["ok"], { plugins: [governance({ pii: "redact" })] });
    expect((await strict.chat.send(input).result).error.message).toContain("cannot be checked in full");
    const { chat } = setUp(["ok"], { plugins: [governance({ pii: "warn" })] });
    await chat.send(input).result;
    expect((await chat.events()).map(({ code }) => code)).toContain("not-screened");
  });

  test("with a blank page was read in full", async () => {
    const { chat } = setUp(["ok"], { plugins: [governance({ pii: "redact" })] });
    expect(await chat.send(attach(pdf("Hello", "", " "))).text()).toBe("ok");
  });

  test("in DOCX is sent as the text that was checked", async () => {
    const { chat, model } = setUp(["ok"], { plugins: [governance({ pii: "redact" })] });
    await chat.send(attach(await docx(paragraph("Hello")))).text();
    expect(model.requests[0].messages[0].parts).toMatchObject([
      { type: "text", text: expect.stringContaining("Hello") },
    ]);
  });
});

test("the titles of a section's sources are screened too", async () => {
  const section = {
    name: "notes",
    placement: "turn",
    text: "A",
    sources: [{ id: "1", title: "From ada@example.com" }],
  };
  const { chat } = setUp(["ok"], {
    plugins: [{ name: "notes", sections: () => [section] }, governance({ pii: "redact" })],
  });
  await chat.send("Hi").text();
  expect(await chat.export()).toContain("From [redacted email]");
});

test("an unknown option is refused by name", () => {
  expect(() => governance({ model: ["a"] })).toThrow('"model"');
  expect(() => governance({ limits: [{ per: "user", windowMs: 1, tokens: 1, cost: 1 }] })).toThrow('"cost"');
});
