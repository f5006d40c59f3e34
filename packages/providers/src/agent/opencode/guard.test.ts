import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { AgentHost } from "@turnwise/transcript/provider";
import { afterAll, expect, test } from "vitest";
import { secretsInFiles } from "../stored-secrets.ts";
import { openGate, type Supervisor } from "./gate.ts";
import { Guard } from "./guard.ts";

const cwd = mkdtempSync(join(tmpdir(), "turnwise-test-"));
const [open, secret, denied, outside] = ["a.js", ".env", "denied", "outside"].map((name) => join(cwd, name)) as [
  string,
  string,
  string,
  string,
];
mkdirSync(outside);
for (const file of [open, secret, denied, join(outside, "b.js")]) writeFileSync(file, "");
afterAll(() => rmSync(cwd, { recursive: true }));

const host = {
  consult: async ({ target = "" }) =>
    target === denied ? "deny" : target === secret || target.startsWith(outside) ? "ask" : "allow",
  screen: async ({ text, attachments }) => ({
    text: text.replace("4111", "[card]"),
    attachments: attachments?.slice(1),
  }),
  authorize: async () => ({ decision: "allow" }),
} as Partial<AgentHost> as AgentHost;
const guard = new Guard(host, { cwd, env: {}, trusted: false });
const { signal } = new AbortController();
const found = (...files: string[]) =>
  `Found ${files.length} matches\n${files.map((file) => `${file}:\n  Line 1: key:\n`).join("\n")}`;

test.each([
  ["leaves out secret and denied files", cwd, [secret, open, denied], `Found 1 matches\n${open}:\n  Line 1: key:`],
  ["does not tell that a secret matched", cwd, [secret], "No files found"],
  ["shows a file that was approved", secret, [secret, denied], `Found 1 matches\n${secret}:\n  Line 1: key:`],
  [
    "only names the files of an approved folder",
    outside,
    [join(outside, "b.js")],
    `Found 1 matches\n${join(outside, "b.js")}:\n  Read this file to see its lines.`,
  ],
])("a search %s", async (_behaviour, path, files, expected) => {
  const result = { text: found(...files), files: [], metadata: {} };
  expect((await guard.screen({ tool: "grep", input: { path } }, result, signal)).text).toBe(expected);
});

test("only the mentions that name a file are changed in a sub-agent's task", async () => {
  const call = { sessionId: "s", callId: "c", tool: "task", input: { prompt: "@.env, @types/node, me@a.js" } };
  expect((await guard.authorize(call, { id: "1", signal })).input).toEqual({
    prompt: "@\u2060.env, @types/node, me@a.js",
  });
});

test("an MCP server's text, resources and images are screened", async () => {
  const supervisor = { guard, signal, isHostTool: () => false } as Partial<Supervisor> as Supervisor;
  const gate = await openGate({}, async () => supervisor, { trusted: false });
  const { TurnwiseGate } = await import(JSON.parse(gate.env.OPENCODE_CONFIG_CONTENT as string).plugin[0]);
  const hooks = await TurnwiseGate({ directory: cwd });
  const image = (data: string) => ({ type: "image", mimeType: "image/png", data });
  const output = {
    content: [
      { type: "text", text: "A" },
      { type: "resource", resource: { text: "4111" } },
      image("AA=="),
      image("BB=="),
    ],
  };
  await hooks["tool.execute.after"]({ tool: "crm_find", sessionID: "s", args: {} }, output).finally(gate.close);
  expect(output.content).toEqual([{ type: "text", text: "A\n\n[card]" }, image("BB==")]);
});

test("the keys in sign-ins and settings are found, and references to keys are not", () => {
  const texts = [
    '{ "a": { "type": "oauth", "access": "access-0123456789", "refresh": "refresh-0123456789" } }',
    '// Mine\r\n{ "apiKey": "{env:MY_KEY_0123456789}", "headers": { "Authorization": "Bearer header-0123456789" }, }',
    "export GEMINI_API_KEY='dotenv-0123456789'\r\nMODEL=model-0123456789\r\nenv_key = 'OPENAI_API_KEY_2'",
  ];
  expect(secretsInFiles([join(cwd, "missing")], texts)).toEqual(
    ["access", "refresh", "header", "dotenv"].map((name) => `${name}-0123456789`),
  );
});
