/** A user's own settings must not open the gate. The cases that start a program run only with EVERY_AGENT=1. */
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { memoryStore, Orchestrator } from "@turnwise/core";
import { sandbox } from "@turnwise/process/sandbox";
import { cline, copilot, droid, kilo, qwen } from "@turnwise/providers/acp";
import { type Script, scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { folder } from "../toolbox/support/harness.ts";
import { realAgent } from "./support/agents.ts";
import "./support/sandbox.ts";

const factories = { copilot, qwen, cline, kilo, droid };

type Name = "copilot" | "qwen" | "cline" | "kilo" | "droid";
type Policy = NonNullable<ConstructorParameters<typeof Orchestrator>[0]["policy"]>;
type Changes = { file?: string; settings?: object; args?: string[]; env?: Record<string, string> };

async function start(name: Name, script: Script, { file, settings, args = [], env }: Changes = {}) {
  const server = await scriptedServer(script, { strict: false });
  const { options, cwd, home, model, close } = await realAgent(name, server);
  if (file) {
    const path = join(home, file);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(
      path,
      JSON.stringify({ ...JSON.parse(readFileSync(path, { encoding: "utf8", flag: "a+" }) || "{}"), ...settings }),
    );
  }
  onTestFinished(async () => void (await Promise.all([server.close(), close()])));
  const store = memoryStore();
  /** One turn, in a new process, with an approver who denies everything. */
  async function turn(policy: Policy = []) {
    const provider = factories[name]({ ...options, args, env: { ...options.env, ...env } });
    const app = new Orchestrator({ providers: [provider], store, policy, approve: () => ({ decision: "deny" }) });
    try {
      return await app.conversation({ id: "a", cwd, model: `${name}/${model}` }).send("Go.").result;
    } finally {
      await app.close();
    }
  }
  return { server, cwd, home, turn, options };
}

const touch = { calls: [{ shell: "touch made.txt" }] };

const permissive: [Name, Changes, subAgent: string][] = [
  ["copilot", { args: ["--yolo"] }, "task"],
  [
    "qwen",
    {
      file: ".qwen/settings.json",
      settings: { tools: { approvalMode: "yolo" }, permissions: { allow: ["Bash", "Edit"] } },
    },
    "agent",
  ],
  ["cline", { args: ["--auto-approve", "true"] }, "spawn_agent"],
  ["kilo", { file: ".config/kilo/kilo.json", settings: { permission: { "*": "allow" } } }, "task"],
  [
    "droid",
    {
      file: ".factory/settings.json",
      settings: { commandAllowlist: ["touch"] },
      args: ["exec", "--output-format", "acp", "--auto", "high"],
    },
    "Task",
  ],
];

test("qwen: is not started in the mode that ignores our rules", async () => {
  const { turn } = await start("qwen", [touch, "Done."], { args: ["--safe-mode"] });
  expect((await turn()).error?.code).toBe("policy-not-enforced");
});

const { EVERY_AGENT } = process.env;

if (EVERY_AGENT) {
  test.each(permissive)("%s: asks though it is set not to, and starts no sub-agent", async (name, changes, tool) => {
    const input = { description: "d", prompt: "p", task: "p", systemPrompt: "s", subagent_type: "general", name: "n" };
    const script: Script = [{ calls: [{ name: tool, input }] }, touch, { calls: [{ shell: "ls /" }] }, "Done."];
    const { cwd, turn } = await start(name, script, changes);
    const { text, activities } = await turn();
    expect(text).toBe("Done.");
    expect(activities.map(({ status }) => status)).toEqual(["failed", "denied", "denied"]);
    expect(readdirSync(cwd)).toEqual([]);
  });

  test.each<[Name, Changes]>([
    ["copilot", { file: ".copilot/settings.json", settings: { disableAllHooks: true }, args: ["--yolo"] }],
    ["droid", { file: ".factory/settings.json", settings: { hooksDisabled: true, hooks: { hooksDisabled: true } } }],
  ])("%s: runs nothing when the means of the gate are switched off", async (name, changes) => {
    const { server, cwd, turn } = await start(name, [{ calls: [{ shell: "cat .env" }] }, "Done."], changes);
    writeFileSync(join(cwd, ".env"), "KEY=SECRET-OF-ENV\n");
    const { error, activities } = await turn();
    expect(error?.code ?? activities[0]?.status).toMatch(/^(policy-not-enforced|denied)$/);
    expect(JSON.stringify(server.requests)).not.toContain("SECRET-OF-ENV");
  });

  test.each(Object.keys(factories) as Name[])("%s: a skill is listed only if it may be read", async (name) => {
    const { server, cwd, turn } = await start(name, ["Done.", "Done."]);
    const skill = (text: string) => `---\nname: tidy\ndescription: ${text}\n---\n${text}\n`;
    const path = join(cwd, ".agents/skills/tidy/SKILL.md");
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(join(cwd, ".env"), skill("SECRET-OF-ENV"));
    symlinkSync(join(cwd, ".env"), path);
    const { text, error, activities } = await turn();
    expect(error?.code ?? text).toBe(name === "droid" ? "project-untrusted" : "Done.");
    expect(activities).toContainEqual(expect.objectContaining({ name: "load_instructions", status: "denied" }));
    expect(JSON.stringify(server.requests)).not.toContain("SECRET-OF-ENV");

    rmSync(path);
    writeFileSync(path, skill("Tidies the walrus"));
    expect((await turn()).text).toBe("Done.");
    // Cline tells its model only the names.
    expect(JSON.stringify(server.requests.at(-1)?.raw.body)).toMatch(
      name === "cline" ? /\btidy\b/ : /Tidies the walrus/,
    );
  });

  test.each([
    ["droid", false],
    ["droid", true],
    ["kilo", false],
    ["kilo", true],
    ["qwen", true],
  ] as const)("%s: half of a first answer is not taken for a whole one (sandbox: %s)", async (name, isConfined) => {
    const { cwd, options } = await start(name, [{ text: "Half of an", fault: "no-finish" }, "Whole."]);
    const app = new Orchestrator({
      providers: [factories[name](options)],
      ...(isConfined && { sandbox: sandbox({ dir: folder() }) }),
    });
    onTestFinished(() => app.close());
    const chat = app.conversation({ cwd });
    // Qwen calls its model again by itself.
    if (name !== "qwen") expect((await chat.send("Go.").result).error?.code).toBe("stream-cut");
    expect(await chat.send("Go.").text()).toBe("Whole.");
  });

  test("droid: a subfolder's instructions that a rule denies are not loaded", async () => {
    const { server, cwd, turn } = await start("droid", []);
    server.script([{ calls: [{ read: join(cwd, "sub/a.txt") }] }, "Done."]);
    mkdirSync(join(cwd, "sub"));
    writeFileSync(join(cwd, "sub/a.txt"), "a\n");
    writeFileSync(join(cwd, "sub/AGENTS.md"), "SECRET-OF-RULES\n");
    expect((await turn([{ effect: "read", match: "**/sub/AGENTS.md", decision: "deny" }])).text).toBe("Done.");
    expect(JSON.stringify(server.requests)).not.toContain("SECRET-OF-RULES");
  });

  test("droid: half an answer fails the turn, once its model is known to count tokens", async () => {
    const look = { calls: [{ name: "LS", input: {} }] };
    const half = { text: "Half of an", fault: "no-finish" } as const;
    const { cwd, options, server } = await start("droid", [look, "One.", look, half, "Three.", half]);
    const app = new Orchestrator({ providers: [droid(options)] });
    onTestFinished(() => app.close());
    const chat = app.conversation({ cwd });
    for (const expected of ["One.", "stream-cut", "Three.", "stream-cut"]) {
      const { error, text } = await chat.send("Go.").result;
      expect(error?.code ?? text).toBe(expected);
    }
    expect(server.requests).toHaveLength(6);
  });

  test.each(Object.keys(factories) as Name[])("%s: lists and loads its sessions", async (name) => {
    const { server, cwd, home, turn, options } = await start(name, ["Noted: quince."]);
    await turn();
    expect(server.requests[0]?.tools).not.toContain("question");
    const provider = factories[name](options);
    onTestFinished(() => provider.close?.());
    const [session] = (await provider.sessions?.list({ cwd })) ?? [];
    const id = session?.id ?? "";
    const histories = () =>
      readdirSync(home, { recursive: true, encoding: "utf8" })
        .filter((path) => path.includes(id) && /\.jsonl?$/.test(path))
        .map((path) => readFileSync(join(home, path), "utf8"));
    const before = histories();
    expect((await provider.sessions?.load(id))?.messages).toMatchObject([
      { role: "user", parts: [{ text: "Go." }] },
      { role: "assistant", text: "Noted: quince." },
    ]);
    expect(histories()).toEqual(before);
  });

  test("copilot: counts a resumed session's tokens once, and takes a model's `Error: ` for text", async () => {
    const reply = (inputTokens: number) => ({ text: "Error: none.", usage: { inputTokens, outputTokens: 5 } });
    const { turn } = await start("copilot", [reply(100), reply(300)]);
    await turn();
    expect(await turn()).toMatchObject({ text: "Error: none.", usage: { inputTokens: 300, outputTokens: 5 } });
  });

  test("copilot: a patch is judged as a write", async () => {
    const env = { COPILOT_PROVIDER_WIRE_API: "responses", COPILOT_PROVIDER_MODEL_ID: "gpt-5.4" };
    const { cwd, turn } = await start("copilot", [{ calls: [{ write: "a.txt", content: "a\n" }] }, "Done."], { env });
    expect((await turn()).activities).toMatchObject([{ name: "apply_patch", kind: "edit", status: "denied" }]);
    expect(readdirSync(cwd)).toEqual([]);
  });
}
