/** The variables that a confined program starts with, on any system. */
import { homedir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../options.ts";
import type { Job } from "./backend.ts";
import { keepHiddenFilesUnstaged } from "./git.ts";
import { realPath } from "./paths.ts";
import type { Gateway } from "./proxy.ts";

interface Inside {
  gateway: Gateway;
  proxyPort: number;
  /** The ports on loopback that it reaches without the proxy. */
  directPorts: readonly number[];
  /** The sandbox's own, which the program can read. */
  folder: string;
  /** The program's temporary folder. */
  scratch: string;
  /** The hidden files that git can see the names of. */
  hiddenFiles: readonly string[];
}

export async function environmentInside({ command, layout, needs }: Job, inside: Inside): Promise<Environment> {
  const { gateway, proxyPort, directPorts, folder, scratch, hiddenFiles } = inside;
  const npmCache = join(needs.home ?? command.env.HOME ?? homedir(), ".npm");
  return {
    ...(layout.accessAt(realPath(npmCache)) !== "write" && { npm_config_cache: join(scratch, "npm-cache") }),
    // Or every `npm test` would ask for the registry.
    npm_config_update_notifier: "false",
    ...command.env,
    ...(needs.home && { HOME: needs.home }),
    // Claude Code and zsh would take `/tmp`, whatever TMPDIR says.
    ...{ TMPDIR: scratch, TMP: undefined, TEMP: undefined, CLAUDE_CODE_TMPDIR: scratch, TMPPREFIX: `${scratch}/zsh` },
    ...proxyVariables(proxyPort, directPorts),
    ...(await gateway.trustVariables(folder, command.env)),
    ...(layout.repository && (await keepHiddenFilesUnstaged(layout.repository, hiddenFiles, folder, command.env))),
  };
}

/** The rest of loopback goes through the proxy too, so that a server of the host's there can be asked for. */
function proxyVariables(port: number, directPorts: readonly number[]): Environment {
  const url = `http://127.0.0.1:${port}`;
  const NO_PROXY = directPorts.map((each) => `127.0.0.1:${each}`).join();
  const values = Object.entries({ HTTP_PROXY: url, HTTPS_PROXY: url, ALL_PROXY: url, NO_PROXY });
  const bothCases = values.flatMap(([name, value]) => [name, name.toLowerCase()].map((each) => [each, value]));
  return { ...Object.fromEntries(bothCases), NODE_USE_ENV_PROXY: "1" };
}
