/** Claude Code's state and sign-in, for a sandbox. */
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { userInfo } from "node:os";
import { promisify } from "node:util";
import type { ConfinedSetup } from "../agent/confined/index.ts";
import type { Renewal } from "../agent/confined/sign-ins.ts";
import { type AgentOptions, type Environment, startProcess } from "../agent/index.ts";
import { Channel, streamJson } from "./channel.ts";
import { configFolder, program, stateFile } from "./protocol.ts";

export function confinedSetup(env: Environment): ConfinedSetup {
  const loaded = ["CLAUDE.md", "rules", "skills", "commands", "agents", "output-styles", "plugins", "hooks"];
  const variables = (folder: string): Environment => ({
    CLAUDE_CONFIG_DIR: folder,
    // Each host that it reports to would be a question.
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  });
  const entries = ["settings.json", ".credentials.json", ...loaded];
  const signIns = { file: ".credentials.json", read: () => fromKeychain(env), renew };
  return {
    vendor: "anthropic",
    folders: [{ users: configFolder(env), entries, files: [stateFile(env)], variables, signIns }],
    unwanted: ["platform.claude.com"],
  };
}

/** On macOS its sign-in is in the keychain, which is hidden inside. There it falls back to the file. */
async function fromKeychain({ CLAUDE_CONFIG_DIR: folder, USER: user }: Environment): Promise<string | undefined> {
  if (process.platform !== "darwin") return undefined;
  const suffix = folder ? `-${createHash("sha256").update(folder.normalize()).digest("hex").slice(0, 8)}` : "";
  const item = ["-a", user || userInfo().username, "-s", `Claude Code-credentials${suffix}`];
  return promisify(execFile)("/usr/bin/security", ["find-generic-password", "-w", ...item], { timeout: 30_000 }).then(
    ({ stdout }) => stdout,
    () => undefined,
  );
}

/** It renews its token in the background as it starts, and calls no model. Closing it early could lose the new one. */
async function renew(options: AgentOptions, { saved }: Renewal): Promise<void> {
  const quiet = ["--no-session-persistence", "--strict-mcp-config", "--setting-sources=user"];
  const args = [...streamJson, ...quiet, '--settings={"disableAllHooks":true}'];
  const process = await startProcess(program, options, { args, cwd: "/" });
  try {
    await new Channel(process, () => {}).control({ subtype: "initialize" });
    await saved();
  } finally {
    await process.close();
  }
}
