/** Codex's state and sign-in, for a sandbox. */
import type { ConfinedSetup } from "../agent/confined/index.ts";
import type { Renewal } from "../agent/confined/sign-ins.ts";
import type { AgentOptions, Environment } from "../agent/index.ts";
import { codexHome } from "./protocol.ts";
import { startServer } from "./server.ts";

export function confinedSetup(env: Environment): ConfinedSetup {
  const entries = ["config.toml", "auth.json", ".env", "AGENTS.md", "AGENTS.override.md", "rules", "skills", "agents"];
  const variables = (folder: string): Environment => ({ CODEX_HOME: folder, CODEX_SQLITE_HOME: folder });
  const signIns = { file: "auth.json", renew };
  return {
    vendor: "openai",
    folders: [{ users: codexHome(env), entries, variables, signIns }],
    unwanted: ["auth.openai.com"],
  };
}

/** It renews a token that is running out as it starts. Telling it to would spend a second one. */
async function renew(options: AgentOptions, { saved }: Renewal): Promise<void> {
  const server = await startServer(options, undefined, AbortSignal.timeout(30_000));
  await Promise.allSettled([server.request("account/read", {}), saved()]);
  await server.close();
}
