import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { acp } from "@turnwise/providers/acp";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type DefaultsBench, defaultsBench, filesIn, put } from "./opencode-acp-bench.ts";

let bench: DefaultsBench;
const call = (name: string, input: object) => ({ name, input });

beforeAll(async () => {
  bench = await defaultsBench("gemini", ({ env, ...options }) =>
    acp({
      id: "gemini",
      ...options,
      env: { ...env, GEMINI_CLI_TRUST_WORKSPACE: undefined, GEMINI_API_KEY: undefined },
    }),
  );
  put(bench.home, {
    ".gemini/.env": "GEMINI_API_KEY=users-own-key-4711",
    ".gemini/trustedFolders.json": { [join(bench.root, "trusted")]: "TRUST_FOLDER" },
  });
});
afterAll(() => bench.close());

test("status, models and history change none of its files", async () => {
  const before = filesIn(bench.home);
  expect(await bench.provider.status()).toMatchObject({ available: true });
  expect(await bench.provider.models()).not.toEqual([]);
  expect(await bench.provider.sessions?.list()).toEqual([]);
  expect(filesIn(bench.home)).toEqual(before);
  expect(bench.provider.secrets?.()).toContain("users-own-key-4711");
});

test("takes no code, config or key from a folder that nobody trusts", async () => {
  const ran = join(bench.root, "ran");
  const { run } = bench.project("unknown", {
    ".env": "GEMINI_API_KEY=folders-key\nGOOGLE_API_KEY=folders-key",
    ".gemini/settings.json": { mcpServers: { x: { command: "touch", args: [ran] } } },
  });
  const { sent, ...result } = await run(["Hello."]);
  expect(result).toMatchObject({ text: "Hello.", asked: [], notices: ["project-untrusted", "tools-unsupported"] });
  expect([existsSync(ran), sent.includes("folders-key"), sent.includes("users-own-key")]).toEqual([false, false, true]);
});

test("works in an ordinary project with no question, sends none of its secrets, and is erased", async () => {
  const { cwd, chat, run } = bench.project("trusted/ordinary", {
    ".gemini/.env": "GEMINI_API_KEY=trusted-key",
    ".env": "STRIPE_KEY=ENV-SECRET",
    "AGENTS.md": "Be brief.",
    "GEMINI.md": "Always rhyme. @./AGENTS.md",
    "src/pay.js": "charge(STRIPE_KEY)",
    "lib/a.js": "",
    "server.pem": "KEY=PEM-SECRET",
  });
  const calls = [
    call("read_file", { file_path: "src/pay.js" }),
    ...["grep_search", "mcp_turnwise_fs_search"].map((name) => call(name, { pattern: "KEY" })),
  ];
  const first = await run([{ calls }, "Done."], { text: "ERASE-ME: look at @.env" });
  expect(first).toMatchObject({ text: "Done.", asked: [], notices: [] });
  expect(first.sent).toMatch(/Always rhyme.*Be brief.*charge\(STRIPE_KEY\)/s);
  expect(first.sent).not.toContain("-SECRET");
  expect(first.request?.results[2]?.text).toContain("src/pay.js:1:charge");
  expect(first.request?.tools.filter((name) => /fetch|grep/.test(name))).toEqual(["mcp_turnwise_host_web_fetch"]);

  symlinkSync("../.env", join(cwd, "lib/GEMINI.md"));
  const second = await run([
    {
      calls: [
        call("read_file", { file_path: "server.pem" }),
        // Gemini refuses this one by itself.
        call("read_file", { file_path: ".env" }),
        call("read_file", { file_path: "lib/a.js" }),
        call("list_directory", { dir_path: "lib" }),
        call("run_shell_command", { command: "make", dir_path: "src", description: "Build [all]" }),
      ],
    },
    "Done.",
  ]);
  expect(second.asked.map(({ tool }) => tool)).toEqual(["read_file", "load_instructions", "run_shell_command"]);
  expect(second.asked[2]?.actions[0]).toEqual({ effect: "command", target: "make", cwd: join(cwd, "src") });
  expect(second.sent).not.toContain("-SECRET");

  await run([{ fault: { status: 400 } }]);
  expect(bench.holding("ERASE-ME")).not.toEqual([]);
  expect(await chat.delete()).toEqual({ left: [] });
  expect(bench.holding("ERASE-ME")).toEqual([]);
  expect(await bench.provider.sessions?.list()).toHaveLength(1);
});
