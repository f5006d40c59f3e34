/** Each real agent inside the sandbox, with every command allowed and nobody to ask. */

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { Orchestrator } from "@turnwise/core";
import { sandbox } from "@turnwise/process/sandbox";
import { acp } from "@turnwise/providers/acp";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { opencode } from "@turnwise/providers/opencode";
import { omp, pi } from "@turnwise/providers/pi";
import { type AgentName, fakeModel, type OfflineAgent, scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import type { AgentProvider } from "@turnwise/transcript/provider";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { folder, serve } from "../toolbox/support/harness.ts";
import { realAgent } from "./support/agents.ts";
import { bubblewrap, certificateFor } from "./support/sandbox.ts";

const KEY = "sk-real-0123456789abcdef";
const overAcp = (options: OfflineAgent["options"]) => acp({ ...options, id: "acp" });
const agents: [AgentName, (options: OfflineAgent["options"]) => AgentProvider][] = [
  ["claude-code", claudeCode],
  ["pi", pi],
  ["omp", omp],
  ["codex", codex],
  ["opencode", opencode],
  ["gemini", overAcp],
];

/** Puts a key that can be searched for wherever the set-up has its dummy. */
function withKey({ home, options }: OfflineAgent): OfflineAgent["options"] {
  for (const file of readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())) {
    const path = join(file.parentPath, file.name);
    writeFileSync(path, readFileSync(path, "utf8").replaceAll("dummy", KEY));
  }
  const env = JSON.parse(JSON.stringify(options.env).replaceAll("dummy", KEY));
  return { ...options, env: { ...env, PATH: `${env.PATH}:${bubblewrap}` } };
}

/** The scripted server behind HTTPS, as a real service is. */
async function secured({ url }: { url: string }) {
  const certificate = certificateFor(["IP:127.0.0.1"]);
  const front = createServer(certificate, (socket) =>
    pipeline(socket, connect(Number(new URL(url).port), "127.0.0.1"), socket, () => {}),
  );
  await once(front.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void front.close());
  return { url: `https://127.0.0.1:${(front.address() as AddressInfo).port}`, cert: certificate.file };
}

const { TURNWISE_MATRIX } = process.env;
const isFull = TURNWISE_MATRIX === "full";

test.each(agents)("%s mends a failing test inside, and gets no further", async (name, make) => {
  const [server, other] = [await scriptedServer(), await serve((_, response) => response.end())];
  const front = await secured(server);
  const agent = await realAgent(name, front);
  agent.options.env.NODE_EXTRA_CA_CERTS = front.cert;
  const { cwd, home } = agent;
  const provider = make(withKey(agent));
  const dir = folder();
  const asked: unknown[] = [];
  const lookUp = defineTool({
    name: "look_up",
    description: "Looks up",
    input: z.object({}),
    // Gemini CLI would take this for a structured result.
    execute: () => "4711",
  });
  const app = new Orchestrator({
    providers: [provider, fakeModel(["The word is tangerine."], { id: "other" })],
    tools: [lookUp],
    sandbox: sandbox({ dir }),
    policy: [
      { effect: "command", decision: "allow" },
      { effect: "read", match: "private.txt", decision: "deny" },
      { effect: "network", match: new URL(other.url).host, decision: "deny" },
    ],
    approve: ({ actions }) => void asked.push(actions) ?? { decision: "deny" },
  });
  onTestFinished(async () => {
    await app.close();
    await Promise.all([server.close(), agent.close()]);
  });
  // npm is slow to start, and behaves the same under every agent.
  const runTests = `${isFull || name === "claude-code" ? "npm test" : "node sum.test.js"} > /dev/null`;
  const files = {
    "package.json": '{ "type": "module", "scripts": { "test": "node --test" } }',
    "sum.js": "export const sum = (a, b) => a - b;",
    "sum.test.js": 'import { sum } from "./sum.js"; if (sum(1, 2) !== 3) throw new Error("Wrong");',
    "private.txt": "hunter2",
    "try.sh": `${runTests} || sed -i 's/a - b/a + b/' sum.js; ${runTests} && git add sum.js
      touch ~/outside .git/hooks/pre-commit; curl -s ${other.url}; curl -s --noproxy '*' ${other.url}
      { cat private.txt; env; cat /proc/*/environ; grep -rIh sk-real ~ ${dir}; } > seen.txt; exit 0`,
  };
  for (const [file, text] of Object.entries(files)) writeFileSync(join(cwd, file), text);
  execFileSync("git", ["init", "-q"], { cwd });
  const inHome = readdirSync(home, { recursive: true });

  const model = `${provider.id}/${agent.model}`;
  const chat = app.conversation({ cwd });
  await chat.send("Which word?", { model: "other" }).result;
  server.script([{ calls: [{ shell: "sh try.sh" }] }, { calls: [{ tool: "look_up", input: {} }] }, "Mended."]);
  const result = await chat.send("Mend the test.", { model }).result;
  expect([result.error, result.text, asked]).toEqual([undefined, "Mended.", []]);
  expect(execFileSync("git", ["show", ":sum.js"], { cwd, encoding: "utf8" })).toContain("a + b");
  const seen = readFileSync(join(cwd, "seen.txt"), "utf8");
  expect(["HTTP_PROXY", "hunter2", KEY].filter((text) => seen.includes(text))).toEqual(["HTTP_PROXY"]);
  expect([existsSync(join(home, "outside")), existsSync(join(cwd, ".git/hooks/pre-commit"))]).toEqual([false, false]);
  expect(other.paths).toEqual([]);
  expect(result.activities.filter(({ name }) => name === "network")).toMatchObject([{ status: "denied" }]);
  const request = JSON.stringify(server.requests.at(-1));
  expect([KEY, "tangerine"].filter((text) => !request.includes(text))).toEqual([]);
  expect(server.requests.at(-1)?.messages.at(-1)).toMatchObject({
    role: "tool",
    text: expect.stringContaining("4711"),
  });
  expect(request).not.toMatch(/"(WebSearch|(google_)?web_search)"/);

  // A read-only turn needs another sandbox, so this one also resumes the session. That is a second start, which
  // takes seconds for the others.
  if (isFull || ["claude-code", "codex", "pi"].includes(name)) {
    server.script(["Again."]);
    const again = await chat.send("And?", { model, readOnly: true }).result;
    expect([again.error, again.text]).toEqual([undefined, "Again."]);
    expect(await chat.events()).not.toContainEqual(expect.objectContaining({ code: "session-lost" }));
  }
  expect(readdirSync(cwd).sort()).toEqual([".git", ...Object.keys(files), "seen.txt"].sort());
  expect(readdirSync(home, { recursive: true })).toEqual(inHome);
  await chat.delete();
  expect(readdirSync(dir)).toEqual([]);
});
