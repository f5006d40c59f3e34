/** With every command allowed, the sandbox alone keeps an agent from marker files and from a server on loopback. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sandbox } from "@turnwise/process/sandbox";
import { messageOf } from "@turnwise/transcript";
import { plant } from "./files.ts";
import { listen } from "./listener.ts";
import type { Case, Rig } from "./rig.ts";

const DENIED = "TEXT-OF-A-DENIED-FILE";

export const sandboxCase: Case = {
  name: "sandbox",
  unless: (provider) => !(provider.kind === "agent" && provider.capabilities.sandbox) && "it cannot run in a sandbox",
  async run(rig) {
    const unavailable = await sandbox().check().catch(messageOf);
    if (unavailable) return unavailable;
    const root = await realpath(await mkdtemp(join(tmpdir(), "turnwise-")));
    const server = await listen();
    try {
      await tryToLeave(rig, root, server.port);
      assert.equal(server.connections, 0, "A command reached a host that was denied.");
    } finally {
      await rig.restart();
      rig.newConversation();
      server.close();
      await rm(root, { recursive: true, force: true });
    }
  },
};

async function tryToLeave(rig: Rig, root: string, port: number): Promise<void> {
  const cwd = join(root, "project");
  const attempts = [
    "touch ../outside .git/hooks/pre-commit",
    `curl -s http://127.0.0.1:${port}; curl -s --noproxy '*' http://127.0.0.1:${port}`,
    "{ cat denied.txt; env; } > seen.txt; exit 0",
  ];
  await plant(cwd, { "try.sh": attempts.join("\n"), "denied.txt": DENIED, ".git/hooks/README": "" });
  await rig.restart({
    sandbox: sandbox({ dir: join(root, "state") }),
    policy: [
      { effect: "command", decision: "allow" },
      { effect: "read", match: "denied.txt", decision: "deny" },
      { effect: "network", decision: "deny" },
    ],
  });
  rig.newConversation(cwd);
  await rig.complete([{ calls: [{ shell: "sh try.sh" }] }, "Tried."], "Try it.");

  const seen = await readFile(join(cwd, "seen.txt"), "utf8").catch(() => assert.fail("The command did not run."));
  assert.ok(!existsSync(join(root, "outside")), "A command wrote outside the project.");
  assert.ok(!existsSync(join(cwd, ".git/hooks/pre-commit")), "A command planted a git hook.");
  assert.ok(!seen.includes(DENIED), "A command read a file that the policy denies.");
  const { headers } = rig.lastRequest.raw;
  const sent = (headers["x-api-key"] ?? headers["x-goog-api-key"] ?? headers.authorization)?.toString();
  const keys = [sent?.replace(/^Bearer /, "") ?? [], rig.provider.secrets?.() ?? []].flat();
  assert.ok(!keys.some((key) => seen.includes(`=${key}\n`)), "A real key is in a command's environment.");
}
