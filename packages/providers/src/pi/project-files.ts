/** What each agent would take from a folder, as its source shows at the tested version. */
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { type ParseError, parseTree } from "jsonc-parser";
import { type Environment, foldersFrom, homeOf, parseObject } from "../agent/index.ts";
import { agentFolder, fileText } from "./user-files.ts";

export interface ProjectFiles {
  skippable: string[];
  unskippable: string[];
  trustedInAgent?: boolean;
}

export const PI_INSTRUCTIONS = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];

export function piProject(cwd: string, env: Environment, args: readonly string[]): ProjectFiles {
  const files = [
    ...find([cwd], ".pi/{settings.json,mcp.json,extensions,skills,prompts,themes,SYSTEM.md,APPEND_SYSTEM.md}"),
    ...find(projectFolders(cwd, env), ".agents/skills"),
  ];
  // Pi takes the folder for its sessions from the project before it looks at trust.
  const movesSessions = (file: string): boolean =>
    basename(file) === "settings.json" && objectIn(file)?.sessionDir !== undefined;
  return {
    skippable: files.filter((file) => !movesSessions(file)),
    unskippable: files.filter(movesSessions),
    trustedInAgent: args.includes("--approve") || (!args.includes("--no-approve") && isTrustedInPi(cwd, env)),
  };
}

function isTrustedInPi(cwd: string, env: Environment): boolean {
  const folder = agentFolder("pi", env);
  const decisions = objectIn(join(folder, "trust.json")) ?? {};
  const nearest = foldersFrom(realpathSync(cwd))
    .map((each) => decisions[each])
    .find((decision) => typeof decision === "boolean");
  return nearest ?? objectIn(join(folder, "settings.json"))?.defaultProjectTrust === "always";
}

const OMP_MCP = ["{.,.omp,.claude}/{mcp.json,.mcp.json}", "{.cursor,.vscode}/mcp.json", ".windsurf/mcp_config.json"];
const OMP_LANGUAGE_SERVERS = "{.,.omp,.claude,.codex,.gemini}/{lsp,.lsp}.{json,yaml,yml}";
/** Text for the model, which is judged as instructions are. Anything else in `.omp` counts as code or settings. */
const OMP_TEXT = /^(AGENTS\.md|RULES\.md|rules|skills|prompts|instructions|commands|plans|\.gitignore|\.DS_Store)$/;
/** Oh My Pi also runs what is meant for other agents. */
const OMP_CODE = [
  "{.omp,.claude,.codex,.gemini}/commands/*/index.{ts,js,mjs,cjs}",
  "{.claude,.codex,.gemini}/{extensions/*,SYSTEM.md,APPEND_SYSTEM.md,plugin-overrides.json}",
  "{.claude,.codex}/tools/*",
  "{.claude/hooks/pre,.claude/hooks/post,.codex/hooks,.opencode/plugins}/*",
  "{.,.claude,.codex,.gemini}/{dap,.dap}.{json,yaml,yml}",
  "{ssh.json,.ssh.json,.codex/config.toml,.gemini/system.md}",
];
const OMP_INHERITED = "{.agent/SYSTEM.md,.agents/SYSTEM.md,WATCHDOG.md,WATCHDOG.yml,WATCHDOG.yaml}";
/** It lays these over its own settings, whose `extensions` and `shellPath` run code. */
const OTHER_AGENTS_SETTINGS = ["{.claude,.cursor,.gemini}/settings.json", "{.,.opencode}/opencode.{json,jsonc}"];
/** Common entries of those files that neither run code in Oh My Pi nor change where it connects. */
const IGNORED_SETTINGS = [
  ...["$schema", "permissions", "permission", "hooks", "env", "attribution", "includeCoAuthoredBy", "sandbox"],
  ...["enableAllProjectMcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers", "extraKnownMarketplaces"],
  ...["outputStyle", "language", "effortLevel", "alwaysThinkingEnabled", "cleanupPeriodDays", "plansDirectory"],
  ...["respectGitignore", "spinnerTipsEnabled", "companyAnnouncements", "small_model", "instructions", "formatter"],
  // It has settings under these, but only for its display and for noticing loops.
  ...["statusLine", "theme", "model"],
  // This only switches plugins that the user has installed.
  "enabledPlugins",
];
/** A `.env` is never loaded without trust. It is worth a notice only if it seems meant for the agent. */
const AGENT_VARIABLE = /^(export +)?((PI|OMP)_\w+|\w+_PROXY|(ANTHROPIC|OPENAI|OPENROUTER|GEMINI)_\w+) *=/im;

export function ompProject(cwd: string, env: Environment): ProjectFiles {
  const folders = projectFolders(cwd, env);
  const here = folders.slice(0, 1);
  const skippable = [
    ...find(here, ...OMP_MCP, OMP_LANGUAGE_SERVERS, "bunfig.toml"),
    ...find(here, ".env").filter((file) => AGENT_VARIABLE.test(fileText(file))),
  ];
  const unskippable = [
    ...find(folders, ".omp/*").filter((file) => !OMP_TEXT.test(basename(file)) && !skippable.includes(file)),
    ...find(folders, OMP_INHERITED),
    ...find(here, ...OMP_CODE),
    ...find(here, ...OTHER_AGENTS_SETTINGS).filter(changesSettings),
  ];
  return { skippable, unskippable };
}

/** A file that cannot be parsed here might still be parsed by the agent. */
function changesSettings(file: string): boolean {
  const errors: ParseError[] = [];
  const tree = parseTree(fileText(file).trim(), errors, { allowTrailingComma: true, allowEmptyContent: true });
  const names = (tree?.children ?? []).map((entry) => entry.children?.[0]?.value);
  return errors.length > 0 || !names.every((name) => IGNORED_SETTINGS.includes(name));
}

/** The instruction files, whose `@path` imports it follows. */
export function ompInstructions(cwd: string, env: Environment): string[] {
  const folders = projectFolders(cwd, env);
  return [
    "AGENTS.md",
    "CLAUDE.md",
    ...namesIn(folders, "{.omp,.agent,.agents}/AGENTS.md"),
    ...find(folders.slice(0, 1), "{.claude/CLAUDE.md,.gemini/GEMINI.md,.github/copilot-instructions.md}"),
  ];
}

/** The rules and skills, which may be links but have no imports. */
export function ompRulesAndSkills(cwd: string, env: Environment): string[] {
  return namesIn(
    projectFolders(cwd, env),
    "{.omp/RULES.md,.clinerules,.clinerules/*}",
    "{.omp,.agent,.agents,.cursor,.windsurf}/{rules/*,rules/*/*}",
    "{.omp,.github}/{instructions/*,instructions/*/*,instructions/*/*/*}",
    "{.omp,.agent,.agents,.claude,.codex,.opencode,.github}/skills/*/SKILL.md",
  );
}

/** `cwd` and the folders above it, up to the home folder, whose files are the user's own. */
function projectFolders(cwd: string, env: Environment): string[] {
  const folders = foldersFrom(realpathSync(cwd));
  const home = existsSync(homeOf(env)) ? folders.indexOf(realpathSync(homeOf(env))) : -1;
  return home < 0 ? folders : folders.slice(0, home);
}

function objectIn(file: string): ReturnType<typeof parseObject> {
  return parseObject(fileText(file).trim());
}

function find(folders: string[], ...patterns: string[]): string[] {
  return folders.flatMap((folder) => namesIn([folder], ...patterns).map((name) => join(folder, name)));
}

/** The paths that match, from the folder that holds them. Unlike `fs.glob`, `*` follows links and finds dot files. */
function namesIn(folders: string[], ...patterns: string[]): string[] {
  const entriesOf = (folder: string): string[] => {
    try {
      return readdirSync(folder);
    } catch {
      return [];
    }
  };
  const matches = (folder: string, pattern: string): string[] =>
    pattern
      .split("/")
      .reduce(
        (paths, part) =>
          paths.flatMap((path) =>
            (part === "*" ? entriesOf(join(folder, path)) : [part]).map((name) => join(path, name)),
          ),
        ["."],
      )
      .filter((path) => existsSync(join(folder, path)));
  return folders.flatMap((folder) => patterns.flatMap(expandBraces).flatMap((pattern) => matches(folder, pattern)));
}

function expandBraces(pattern: string): string[] {
  const [group, choices] = /\{(.*?)\}/.exec(pattern) ?? [];
  return group && choices
    ? choices.split(",").flatMap((each) => expandBraces(pattern.replace(group, each)))
    : [pattern];
}
