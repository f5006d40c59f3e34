import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { isAbsoluteFolder, pathEntries } from "./find.ts";
import { type Environment, environmentOf, keyOf, type ProgramOptions } from "./options.ts";

/** The folders to search, in order: `PATH`, then where installers put programs, which a GUI app's `PATH` lacks. */
export async function searchPlaces(options: ProgramOptions, platform: NodeJS.Platform): Promise<string[]> {
  const env = environmentOf(options);
  const read = (name: string): string | undefined => env[keyOf(env, name, platform)] || undefined;
  const usual = platform === "win32" ? windowsPlaces(read) : await unixPlaces(env, options.inheritEnv !== false);
  return [...new Set([...pathEntries(env, platform), ...usual])].filter(isAbsoluteFolder);
}

function under(root: string | undefined, ...parts: string[]): string | undefined {
  return root ? join(root, ...parts) : undefined;
}

async function unixPlaces(env: Environment, system: boolean): Promise<(string | undefined)[]> {
  const home = (path: string): string | undefined => under(env.HOME, path);
  const data = env.XDG_DATA_HOME ?? home(".local/share");
  return [
    home(".local/bin"),
    under(env.HOMEBREW_PREFIX, "bin"),
    ...(system ? ["/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin"] : []),
    under(env.BUN_INSTALL ?? home(".bun"), "bin"),
    under(env.CARGO_HOME ?? home(".cargo"), "bin"),
    under(env.MISE_DATA_DIR ?? under(data, "mise"), "shims"),
    under(env.VOLTA_HOME ?? home(".volta"), "bin"),
    ...(await newestFirst(under(env.NVM_DIR ?? home(".nvm"), "versions/node"))),
    under(env.npm_config_prefix ?? env.NPM_CONFIG_PREFIX ?? home(".npm-global"), "bin"),
    env.PNPM_HOME ?? under(data, "pnpm"),
    home(".claude/local"),
    home(".opencode/bin"),
    ...(system ? ["/usr/bin"] : []),
  ];
}

function windowsPlaces(read: (name: string) => string | undefined): (string | undefined)[] {
  const home = (path: string): string | undefined => under(read("USERPROFILE"), path);
  const local = (path: string): string | undefined => under(read("LOCALAPPDATA"), path);
  return [
    home(".local/bin"),
    read("NPM_CONFIG_PREFIX") ?? under(read("APPDATA"), "npm"),
    under(read("BUN_INSTALL") ?? home(".bun"), "bin"),
    under(read("CARGO_HOME") ?? home(".cargo"), "bin"),
    local("mise/shims"),
    local("Volta/bin"),
    local("Microsoft/WinGet/Links"),
    home("scoop/shims"),
    read("NVM_SYMLINK"),
    under(read("PROGRAMFILES"), "nodejs"),
  ];
}

async function newestFirst(versions: string | undefined): Promise<string[]> {
  if (!versions) return [];
  const names = await readdir(versions).catch(() => []);
  return names.sort((a, b) => b.localeCompare(a, "en", { numeric: true })).map((name) => join(versions, name, "bin"));
}
