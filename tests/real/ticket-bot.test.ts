// examples/ticket-bot.ts as a user runs it, on real agents in the sandbox, killed halfway.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { type ScriptRequest, scriptedServer } from "@turnwise/testing";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test, vi } from "vitest";
import { realAgent } from "./support/agents.ts";

const ids = ["ant", "bee", "cow"];
const secret = `whsec_${btoa("a key that is only for this test")}`;
const token = "a-token-that-is-only-for-this-test";
const usage = { inputTokens: 10_000, outputTokens: 1000 };

/** Claude Code adds a row by a command that needs approval. Codex, the reviewer, tries to change it first. */
function script({ wire, messages }: ScriptRequest) {
  const id = /Add the (\w+)/.exec(JSON.stringify(messages))?.[1];
  const results = messages.filter(({ role, text }) => role === "tool" && !text.includes("before it could start"));
  if (wire === "anthropic") return { usage, ...(results[0] ? { text: "Added." } : { calls: [{ shell: add(id) }] }) };
  if (!results[1]) return { usage, calls: [{ shell: add("reviewer") }] };
  return { usage, text: JSON.stringify({ approved: id !== "cow", reason: "No cows." }) };
}
const add = (row: string) => `node -e "fs.appendFileSync('rows', '${row};')"`;

async function listen(handler?) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { server, port: (server.address() as AddressInfo).port };
}

test("the bot is killed while it waits for approvals, and its next run finishes each ticket", async () => {
  const model = await scriptedServer(script);
  const agents = await Promise.all((["codex", "claude-code"] as const).map((name) => realAgent(name, model)));
  onTestFinished(async () => void (await Promise.all([model, ...agents].map((part) => part.close()))));
  const asked = new Set<string>();
  const receiver = await listen(async (request, response) => {
    const event = new Webhook(secret).verify(await text(request), request.headers);
    if (event.type === "request.opened") asked.add(event.request.id);
    response.end();
  });
  const { server: placeholder, port } = await listen();
  await new Promise((closed) => placeholder.close(closed));

  const { cwd, home } = agents[1];
  const env = Object.assign({}, ...agents.map(({ options }) => options.env));
  env.PATH += `:${join(import.meta.dirname, "../../.toolchain/bubblewrap/bin")}`;
  Object.assign(env, {
    WEBHOOK_URL: `http://127.0.0.1:${receiver.port}`,
    WEBHOOK_SECRET: secret,
    TOKEN: token,
    PORT: port,
  });
  const git = (...args: string[]) => execFileSync("git", args, { cwd, env, encoding: "utf8" });
  writeFileSync(join(home, ".gitconfig"), "[user]\nname = Bot\nemail = bot@example.com\n");
  writeFileSync(join(home, "tickets.json"), JSON.stringify(ids.map((id) => ({ id, text: `Add the ${id}` }))));
  writeFileSync(join(cwd, "rows"), "");
  for (const step of ["init -q -b main", "add .", "commit -qm Start"]) git(...step.split(" "));
  function run() {
    const example = join(import.meta.dirname, "../../examples/ticket-bot.ts");
    const args = ["--conditions=@turnwise/source", example, join(home, "tickets.json"), "test -s rows"];
    const bot = spawn(process.execPath, args, { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
    onTestFinished(() => void bot.kill("SIGKILL"));
    return { bot, printed: text(bot.stdout) };
  }

  const patience = { timeout: 100_000, interval: 100 };
  const first = run();
  await vi.waitUntil(() => asked.size === 3 || first.bot.exitCode !== null, patience);
  first.bot.kill("SIGKILL");
  expect(await first.printed).toBe("");

  const second = run();
  for (const requestId of asked) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const body = JSON.stringify({ requestId, decision: "allow" });
    const url = `http://127.0.0.1:${port}/api/chat/permission`;
    const response = await vi.waitFor(() => fetch(url, { method: "POST", headers, body }), patience);
    expect(await response.json()).toEqual({ answered: true });
  }
  const printed = await second.printed;
  // Three calls of Claude Code at 6 cents, one of them before the kill, and two of Codex at 8.
  expect(printed).toBe(
    "ant: branch ticket/ant ($0.34)\nbee: branch ticket/bee ($0.34)\ncow: not approved: No cows. ($0.34)\n",
  );
  expect([git("show", "ticket/ant:rows"), git("show", "ticket/bee:rows")]).toEqual(["ant;", "bee;"]);
  expect([git("branch", "--list", "ticket/cow"), git("status", "--short")]).toEqual(["", ""]);
  expect([asked.size, model.requests.length, model.rejections]).toEqual([3, 15, []]);

  // With nothing left to do, it says the same, calls no model and makes no commit.
  expect(await run().printed).toBe(printed);
  expect([model.requests.length, git("rev-list", "--count", "ticket/ant")]).toEqual([15, "2\n"]);
});
