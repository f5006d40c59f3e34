import { mkdir, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import { type AgentName, agentSetups } from "./agent-setups.ts";

/** What an adapter needs to run a real CLI with no account. It is no sandbox: allowed commands really run. */
export interface OfflineAgent {
  /** For the adapter's factory. For ACP agents `args` is complete; for the rest it adds to the adapter's own. */
  options: { command: string; args: string[]; env: Record<string, string>; inheritEnv: false };
  /** The part of the model reference after the provider's id. */
  model: string;
  home: string;
  /** An empty folder to work in. */
  cwd: string;
  /** Removes both folders. Close the orchestrator first. */
  close(): Promise<void>;
}

/**
 * Sets a real agent CLI up to use a scripted server: a temporary HOME, a dummy key, and no updates or telemetry.
 * Of this process's environment only PATH is passed on, after the folders in `path`.
 */
export async function offlineAgent(
  name: AgentName,
  server: { url: string },
  options: { command?: string | undefined; path?: string[] | undefined } = {},
): Promise<OfflineAgent> {
  checkOptionNames("offlineAgent()", options, { command: true, path: true });
  const { command, path = [] } = options;
  if (!Object.hasOwn(agentSetups, name)) {
    const remedy = `Use one of: ${Object.keys(agentSetups).join(", ")}.`;
    throw new TurnwiseError({ code: "invalid-input", problem: `There is no offline set-up for "${name}".`, remedy });
  }
  const root = await realpath(await mkdtemp(join(tmpdir(), "turnwise-agent-")));
  const [home, cwd, temporary] = [join(root, "home"), join(root, "work"), join(root, "tmp")];
  await Promise.all([home, cwd, temporary].map((folder) => mkdir(folder)));

  const setup = agentSetups[name](server.url, home);
  for (const [file, content] of Object.entries(setup.files ?? {})) {
    await mkdir(dirname(join(home, file)), { recursive: true });
    await writeFile(join(home, file), typeof content === "string" ? content : JSON.stringify(content));
  }
  const { SYSTEMROOT = "C:\\Windows" } = process.env;
  const env = {
    PATH: [...path, dirname(process.execPath), process.env.PATH].filter(Boolean).join(delimiter),
    HOME: home,
    USERPROFILE: home,
    TMPDIR: temporary,
    ...(process.platform === "win32" && { SystemRoot: SYSTEMROOT, TEMP: temporary, TMP: temporary }),
    LANG: "C.UTF-8",
    DO_NOT_TRACK: "1",
    ...setup.env,
  };
  return {
    options: { command: command ?? setup.command, args: setup.args ?? [], env, inheritEnv: false },
    model: setup.model,
    home,
    cwd,
    close: () => rm(root, { recursive: true, force: true, maxRetries: 5 }),
  };
}
