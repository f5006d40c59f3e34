/** Files that a program loads and runs by itself, so that writing one is a command in disguise. */

import { join, resolve } from "node:path";
import { fs } from "../builtins.ts";
import { entriesOf, expandHome, follow, repositoryOf, statOf } from "./places.ts";

/** Files and folders whose content runs later. Each counts in any folder, with all that is in it, in any letter case. */
export const FILES_THAT_RUN_LATER: readonly string[] = [
  ...[".claude", ".claude.json", ".codex", ".agents/plugins", ".gemini", ".qwen", ".pi", ".omp", "bunfig.toml"],
  ...[".opencode", "opencode.json", "opencode.jsonc", ".config/opencode", ".factory", ".cursor", ".windsurf"],
  ...[".kilo", ".kilocode", "kilo.json", "kilo.jsonc", ".config/kilo", ".cline", ".clinerules/hooks"],
  ...[".copilot", ".github/copilot", ".github/hooks", ".github/extensions"],
  ...[".mcp.json", "mcp.json", "turnwise.toml", ".vscode/settings.json", ".vscode/tasks.json"],
  ...[".git", ".gitconfig", ".config/git", ".githooks", ".husky", ".pre-commit-config.yaml"],
  ...["lefthook", ".lefthook", "lefthook-local", ".lefthook-local"].flatMap(inAnyFormat),
  // Oh My Pi starts the language servers and debuggers that these name.
  ...["lsp", ".lsp", "dap", ".dap"].flatMap(inAnyFormat),
  ...[".kiro", ".roo", ".continue", ".aider.conf.yml", ".zed/settings.json", ".zed/tasks.json"],
  ...[".bash_login", ".bash_logout", ".bash_aliases", ".zlogin", ".zlogout", ".ssh"],
  ...[".config/autostart", ".config/systemd", "library/launchagents"],
  ...[".envrc", ".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile", ".config/fish"],
];

function inAnyFormat(name: string): string[] {
  return ["json", "yml", "yaml", "toml"].map((ending) => `${name}.${ending}`);
}

/** Claude Code writes its plans among its settings, and they are only text. */
const PLAN = /\/\.claude\/plans\/[^/]+\.md\/$/;

/** Takes a path with forward slashes. */
export function isNamedAsRunningLater(path: string): boolean {
  const enclosed = `/${path.toLowerCase()}/`.replace(PLAN, "/");
  return FILES_THAT_RUN_LATER.some((name) => enclosed.includes(`/${name}/`));
}

/** The real places of a project's files that run later: where their links lead, and git's `core.hooksPath`. */
export function placesThatRunLater(cwd: string): string[] {
  const top = repositoryOf(cwd) ?? cwd;
  const present = [...new Set([cwd, top])]
    .flatMap((folder) => FILES_THAT_RUN_LATER.map((name) => join(folder, name)))
    .filter((path) => statOf(path) || isLink(path));
  const folders = [...present, ...hooksPathOf(top)];
  return [...folders, ...folders.flatMap((folder) => linksIn(folder, 2))].map((path) => follow(path));
}

function hooksPathOf(top: string): string[] {
  const config = join(top, ".git", "config");
  if (!statOf(config)?.isFile()) return [];
  const settings = fs.readFileSync(config, "utf8").matchAll(/^[ \t]*hookspath[ \t]*=[ \t]*"?([^"\r\n#;]+)/gim);
  return [...settings].map(([, path = ""]) => resolve(top, expandHome(path.trim())));
}

function isLink(path: string): boolean {
  try {
    return fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() === true;
  } catch {
    return false;
  }
}

function linksIn(folder: string, depth: number): string[] {
  return (depth === 0 ? [] : entriesOf(folder)).flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isSymbolicLink() ? [path] : entry.isDirectory() ? linksIn(path, depth - 1) : [];
  });
}
