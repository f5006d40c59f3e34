import type { Message } from "@turnwise/transcript/provider";
import { expect, test } from "vitest";
import { neutralMessages } from "../../agent/opencode/history.ts";
import { nativeMessages } from "./history.ts";

const seed = {
  sessionId: "ses_1",
  cwd: "/project",
  agent: "build",
  model: { providerID: "p", modelID: "m" },
  now: 1.8e12,
  salt: "s",
};
const image = { type: "image", mediaType: "image/png", data: "AAAA" } as const;
const historyWith = (first: unknown, second: unknown) =>
  [
    { role: "user", parts: [{ type: "text", text: "Look." }, image] },
    { role: "assistant", text: "", calls: [first, second].map((id) => ({ id, name: "look", input: { at: 1 } })) },
    { role: "tool", callId: first, name: "look", text: "Seen.", isError: false, attachments: [image] },
    { role: "tool", callId: second, name: "look", text: "Denied.", isError: true },
    { role: "assistant", text: "Done.", calls: [] },
  ] as Message[];

test("history survives the way there and back", () => {
  expect(neutralMessages(nativeMessages(historyWith("a", "b"), seed))).toEqual(
    historyWith(expect.any(String), expect.any(String)),
  );
});

test("ids and times rise, and all lie before the next prompt", () => {
  const messages = nativeMessages(historyWith("a", "b").slice(1), seed);
  for (const ids of [messages.map(({ info }) => info.id), messages.flatMap(({ parts }) => parts.map(({ id }) => id))]) {
    expect(ids).toEqual([...new Set(ids)].sort());
  }
  expect(messages.map(({ info }) => info.role)).toEqual(["user", "assistant", "assistant"]);
  expect(Math.max(...messages.map(({ info }) => (info.time as { created: number }).created))).toBeLessThan(seed.now);
});

test("a text file is seeded as text, which OpenCode would otherwise skip", () => {
  const file = { type: "file", mediaType: "text/csv", name: "a.csv", data: btoa("x,y") } as const;
  expect(nativeMessages([{ role: "user", parts: [file] }], seed)[0]?.parts).toMatchObject([
    { text: "File a.csv:\nx,y" },
  ]);
});

test("a call that never finished loads with a result", () => {
  const parts = [{ id: "prt_1", type: "tool", tool: "bash", state: { status: "running", input: {} } }];
  expect(neutralMessages([{ info: { role: "assistant" }, parts }])[1]).toMatchObject({
    callId: "prt_1",
    isError: true,
  });
});
