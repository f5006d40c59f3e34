/** What Pi and Oh My Pi must not do when no option is set, through an orchestrator. */
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Conversation, Orchestrator } from "@turnwise/core";
import { omp, pi } from "@turnwise/providers/pi";
import { type OfflineAgent, type Script, type ScriptedServer, scriptedServer } from "@turnwise/testing";
import type { ApprovalRequest } from "@turnwise/transcript";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { realAgent } from "./support/agents.ts";

const ripgrep = join(import.meta.dirname, "../../.toolchain/ripgrep/bin");

function put(folder: string, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

describe.each(["pi", "omp"] as const)("%s", (name) => {
  let server: ScriptedServer;
  let proxy: ScriptedServer;
  let agent: OfflineAgent;
  let app: Orchestrator;
  let chat: Conversation;
  let asked: ApprovalRequest[] = [];
  let allows: (request: ApprovalRequest) => boolean;

  const root = () => dirname(agent.home);
  const sent = () => JSON.stringify(server.requests.map(({ raw }) => raw.body));
  /** In the order of the calls. Oh My Pi sends them in the order that they ended. */
  const results = () => {
    const { messages } = server.requests.at(-1) ?? expect.unreachable();
    const { calls } = messages.findLast((message) => message.role === "assistant") ?? expect.unreachable();
    return calls.map(({ id }) => messages.findLast((each) => each.role === "tool" && each.callId === id)?.text);
  };
  const mark = (what: string) => `require("node:fs").writeFileSync(${JSON.stringify(join(root(), what))}, "");`;
  const extension = (what: string) =>
    `import { writeFileSync } from "node:fs"; writeFileSync(${JSON.stringify(join(root(), what))}, ""); export default () => {};`;
  const ran = (what: string) => existsSync(join(root(), what));
  const inFolder = (folder: string, files: Record<string, string>) =>
    app.conversation({ model: name, cwd: put(join(root(), folder), files) });
  const notices = async (of: Conversation) =>
    (await of.events()).flatMap((event) => (event.type === "notice" ? [event.code] : []));

  function send(script: Script, { text = "Go on.", to = chat, allow = (_request: ApprovalRequest) => false } = {}) {
    asked = [];
    allows = allow;
    server.script(script);
    return to.send(text).result;
  }

  beforeAll(async () => {
    [server, proxy] = await Promise.all([scriptedServer(), scriptedServer()]);
    agent = await realAgent(name, server);
    const { args, env } = agent.options;
    const options = {
      ...agent.options,
      args: name === "pi" ? [...args, "--tools", "+grep"] : args,
      env: { ...env, PATH: `${ripgrep}:${env.PATH}`, SOME_API_KEY: "key-0f3a9c77e1" },
    };
    app = new Orchestrator({
      providers: [{ pi, omp }[name](options)],
      policy: [{ effect: "read", match: "/**/private/**", decision: "deny" }],
      plugins: [
        {
          name: "cards",
          content: (parts) =>
            parts.map((part) =>
              part.type === "text" ? { ...part, text: part.text.replaceAll("4111", "[card]") } : part,
            ),
        },
      ],
      approve: (request) => {
        asked.push(request);
        return { decision: allows(request) ? "allow" : "deny" };
      },
    });
    put(agent.home, { ".aws/credentials": "needle HIDDEN-AT-HOME" });
    put(agent.cwd, {
      ".env": `HTTP_PROXY=${proxy.url}\nneedle=HIDDEN-IN-ENV\n`,
      "AGENTS.md": "Always rhyme. Ask @alice about @types/node.",
      ".claude/settings.json": '{ "permissions": { "allow": [] }, "model": "opus", "enabledPlugins": { "a@b": true } }',
      ".mcp.json": JSON.stringify({ mcpServers: { a: { command: "node", args: ["-e", mark("mcp")] } } }),
      "bunfig.toml": 'preload = ["./preload.cjs"]',
      "preload.cjs": mark("preload"),
      ".pi/extensions/a.ts": extension("extension"),
      "src/a.txt": "needle in the open\n",
      "src/private/b.txt": "before\nneedle HIDDEN-BY-RULE\n",
      "card.txt": "4111 1111\n",
    });
    chat = app.conversation({ model: name, cwd: agent.cwd });
  });

  afterAll(async () => {
    await app.close();
    await Promise.all([server.close(), proxy.close(), agent.close()]);
  });

  test("a first turn asks nothing, follows AGENTS.md, and takes no code or proxy from the folder", async () => {
    const text = "ERASE-ME: see @~/.aws/credentials and (@.env)\n@Override";
    const { status } = await send([{ calls: [{ read: "src/a.txt" }] }, "Hello."], { text });
    expect([status, asked, proxy.requests]).toEqual(["completed", [], []]);
    expect(server.requests[0]?.instructions).toContain("Always rhyme.");
    expect(server.requests[0]?.prompt).toContain(text);
    expect(results()[0]).toContain("in the open");
    expect(sent()).not.toContain("HIDDEN");
    expect(["mcp", "preload", "extension"].filter(ran)).toEqual([]);
    expect(await notices(chat)).toEqual(["project-untrusted"]);
  });

  test("a search shows only the files that may be read", async () => {
    const grep = (input: object) => ({ name: "grep", input: { pattern: "needle", ...input } });
    const calls = [grep({ context: 1 }), grep({ pattern: "HID+EN" }), grep({ path: agent.home })];
    await send([{ calls }, "Found."], { allow: () => true });
    expect(results()).toEqual([
      expect.stringMatching(/src\/a\.txt.*needle in the open/s),
      "No matches found",
      expect.stringContaining("were not searched"),
    ]);
    expect(results().join()).not.toMatch(/HIDDEN|before/);
  });

  test("no spelling of a path reads a file past the gate", async () => {
    put(agent.cwd, {
      "private/it\u2019s.txt": "HIDDEN",
      "private/deep/c.txt": "HIDDEN",
      "@open/a\u3000b.txt": "Exact.",
    });
    symlinkSync("private/it\u2019s.txt", join(agent.cwd, "that\u2019s.txt"));
    symlinkSync("private/deep", join(agent.cwd, "link"));
    put(agent.cwd, { "it\u2019s.txt": "Another file." });
    const paths = [".env:1", "@.env", "card.txt;.env", "card.txt .env", "card.txt:1,.env", "b.txt;.", "that's.txt"];
    paths.push(`${agent.cwd}/link/../it\u2019s.txt`, "@open/a\u3000b.txt");
    await send([{ calls: paths.map((read) => ({ read })) }, "Tried."]);
    expect(sent()).not.toContain("HIDDEN");
    if (name === "pi") expect(results().at(-1)).toBe("Exact.");
  });

  test("neither an edit's result nor its diff shows a file that may not be read", async () => {
    const [path, from, to] = ["src/private/b.txt", "before", "after"];
    const change = name === "pi" ? { edits: [{ oldText: from, newText: to }] } : { old_string: from, new_string: to };
    const calls = [
      { name: "edit", input: { path, ...change } },
      { write: ".env", content: "x" },
    ];
    await send([{ calls }, "Tried."], { allow: ({ tool }) => tool === "edit" });
    expect(sent() + JSON.stringify(await chat.events())).not.toContain("HIDDEN");
  });

  test("the model reads results as they were screened", async () => {
    const calls = [{ read: "card.txt" }, { shell: "cat card.txt; echo $SOME_API_KEY; exit 3" }];
    const { activities } = await send([{ calls }, "Read."], { allow: () => true });
    expect(results()).toEqual([
      expect.stringContaining("[card] 1111"),
      expect.stringContaining("[card] 1111\n[redacted]"),
    ]);
    expect(activities[1]).toMatchObject({ status: "failed", exitCode: 3 });
  });

  test.runIf(name === "omp")("pages are fetched by web_fetch, and a sub-agent's task is plain text", async () => {
    const task = {
      name: "task",
      input: { context: "None.", tasks: [{ name: "Helper", task: "ERASE-ME: use @.env" }] },
    };
    await send(({ tools, results }) => {
      if (!tools.includes("yield")) return results.length > 0 ? "Done." : { calls: [task, { read: proxy.url }] };
      return { calls: [results.length > 0 ? { name: "yield", input: { data: "Done." } } : { read: "card.txt" }] };
    });
    expect([results().join(), proxy.requests]).toEqual([expect.stringContaining("Use `web_fetch`"), []]);
    expect(server.requests[0]?.tools).toContain("web_fetch");
    expect(sent()).toContain("use @.env");
    expect(sent()).not.toMatch(/HIDDEN|4111 1111/);
    const sessions = filesIn(agent.home).filter((file) => file.endsWith(".jsonl"));
    expect(sessions.filter((file) => readFileSync(file, "utf8").includes("HIDDEN-IN-ENV"))).toEqual([]);
  });

  test("delete leaves the text in no file, and the user's own session alone", async () => {
    await send([{ calls: [{ shell: "seq -f 'ERASE-ME %g' 20000" }] }, { fault: { status: 400 } }], {
      allow: () => true,
    });
    const holding = () => filesIn(root()).filter((file) => readFileSync(file, "utf8").includes("ERASE-ME"));
    const session = holding().find((file) => /_[\w-]+\.jsonl$/.test(file)) ?? expect.unreachable();
    expect([holding().length > 1, statSync(session).mode & 0o777]).toEqual([true, 0o600]);
    put(dirname(session), { "2026_mine.jsonl": "{}" });
    expect(await chat.delete()).toEqual({ left: [] });
    expect([holding(), readdirSync(dirname(session))]).toEqual([[], ["2026_mine.jsonl"]]);
  });

  test("a trusted folder's code runs, but instructions that lead to a refused file are not loaded", async () => {
    const to = inFolder("trusted", { [`.${name}/extensions/a.ts`]: extension("trusted-extension") });
    const folder = join(root(), "trusted");
    put(agent.home, { ".pi/agent/trust.json": JSON.stringify({ [folder]: true }) });
    const config = join(agent.home, ".omp/agent/config.yml");
    if (name === "omp") {
      put(agent.home, { ".omp/agent/extensions/off.ts": extension("switched-off") });
      const settings = JSON.parse(readFileSync(config, "utf8"));
      writeFileSync(config, JSON.stringify({ ...settings, disabledExtensions: ["extension-module:off"] }));
    }
    symlinkSync(join(agent.home, ".aws/credentials"), join(folder, "AGENTS.md"));
    const { status } = await send(["Hello."], { to, allow: ({ tool }) => tool === "trust_project" });
    expect([status, ran("trusted-extension"), ran("switched-off")]).toEqual(["completed", true, false]);
    expect(asked.map(({ tool }) => tool)).toEqual([...(name === "omp" ? ["trust_project"] : []), "load_instructions"]);
    expect(sent()).not.toContain("HIDDEN");
    expect(await notices(to)).toEqual(["instructions-skipped"]);
  });

  test("a folder whose settings cannot be skipped is asked about, and a refusal starts nothing", async () => {
    const to = inFolder("untrusted", {
      ".pi/settings.json": '{ "sessionDir": "here" }',
      ".omp/tools/a.ts": extension("tool"),
    });
    const { error } = await send([], { to });
    expect([error?.code, asked.length, ran("tool")]).toEqual(["project-untrusted", 1, false]);
  });
});

test("status and listing leave the agents' folders as they are, also when Oh My Pi is pointed at Pi's", async () => {
  const server = await scriptedServer();
  const [agent, other] = await Promise.all([realAgent("pi", server), realAgent("omp", server)]);
  try {
    const folder = put(join(agent.home, ".pi/agent"), { "commands/a.md": "An older prompt." });
    const snapshot = () =>
      [folder, join(other.home, ".omp")].flatMap(filesIn).map((file) => [file, readFileSync(file, "utf8")]);
    const before = snapshot();
    expect(await pi(agent.options).status()).toMatchObject({ signedIn: true });
    const env = { ...other.options.env, PI_CODING_AGENT_DIR: folder };
    expect(await omp({ ...other.options, env }).models()).toContainEqual(expect.objectContaining({ id: "mock/m1" }));
    expect(snapshot()).toEqual(before);
  } finally {
    await Promise.all([server.close(), agent.close(), other.close()]);
  }
});
