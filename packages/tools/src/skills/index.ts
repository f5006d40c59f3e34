import { homedir } from "node:os";
import { resolve } from "node:path";
import type { JsonObject, Notice } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Plugin, Tool, TurnInfo } from "@turnwise/transcript/plugin";
import { noticeOnce } from "../mcp/notice-once.ts";
import { Catalog, type FoundSkill } from "./catalog.ts";
import { loadTool } from "./load-tool.ts";
import { isSelected, readSelections, type SkillSelection } from "./selection.ts";

export type { SkillSelection };

/** Folders are read again before each model step, so a new skill needs no restart. */
export interface SkillsOptions {
  /**
   * Where to look; earlier folders win. A relative one starts at the conversation's `cwd`, and `~` is the home folder.
   * By default `.agents/skills` and `.claude/skills`.
   */
  folders?: readonly string[];
  /** Which skills are on, or a function that says so for each project. By default, all. */
  defaults?: SkillSelection | ((project: { cwd: string }) => SkillSelection | undefined);
  /** By skill name: tools that are offered only while that skill is on. */
  tools?: Record<string, readonly Tool[]>;
}

/** A skill as `list` reports it. Its body is read only by `skill_load`. */
export interface Skill {
  name: string;
  description: string;
  folder: string;
  enabled: boolean;
}

/** What decides which skills there are, and which are on. A plugin's `turn` is one. */
interface SkillScope {
  cwd?: string;
  metadata?: JsonObject;
  context?: JsonObject;
}

/** Goes in the orchestrator's `plugins`. */
export interface SkillsPlugin extends Plugin {
  /** For a UI: every skill, on or off, and a notice for each one that is malformed. */
  list(scope?: SkillScope): Promise<{ skills: Skill[]; problems: Notice[] }>;
}

const INDEX_LEAD =
  "These skills hold instructions for particular tasks. When one fits the task, call skill_load with its name " +
  "before you start, and follow what it says.";

/**
 * Puts an index of skills in the prompt, and offers `skill_load` to read one. `defaults` is overridden by a
 * conversation's `metadata.skills`, and that by a turn's `context.skills`.
 */
export function skills(options: SkillsOptions = {}): SkillsPlugin {
  checkOptionNames("skills()", options, { folders: true, defaults: true, tools: true });
  const { folders = [".agents/skills", ".claude/skills"], defaults } = options;
  const places = folders.map((folder) => folder.replace(/^~(?=[/\\]|$)/, homedir));
  const ownTools = new Map(Object.entries(options.tools ?? {}));
  const catalog = new Catalog();
  const notice = noticeOnce();

  async function find({
    cwd = process.cwd(),
    metadata,
    context,
  }: SkillScope): Promise<{ found: (FoundSkill & Skill & { isCommand: boolean })[]; problems: Notice[] }> {
    const selections = readSelections([
      typeof defaults === "function" ? defaults({ cwd }) : defaults,
      metadata?.skills,
      context?.skills,
    ]);
    const { skills, problems } = await catalog.scan(places.map((place) => resolve(cwd, place)));
    const wanted = new Set(
      selections.flatMap((selection) => [...selection.keys()].filter((name) => selection.get(name))),
    );
    for (const name of wanted) {
      if (name === "*" || skills.some((skill) => skill.name === name)) continue;
      problems.push({ code: "skill-unknown", level: "warning", message: `No skill is named "${name}".` });
    }
    const found = skills.map((skill) => ({
      ...skill,
      enabled: isSelected(skill.name, !skill.isManual, selections),
      // One that a model may not pick is meant for a person to.
      isCommand: isSelected(skill.name, true, selections),
    }));
    return { found, problems };
  }

  async function enabledFor(turn: TurnInfo): Promise<FoundSkill[]> {
    const { found, problems } = await find(turn);
    for (const problem of problems) notice(turn, problem);
    return found.filter(({ enabled }) => enabled);
  }

  return {
    name: "skills",
    async list(scope = {}) {
      const { found, problems } = await find(scope);
      return {
        skills: found.map(({ name, description, folder, enabled }) => ({ name, description, folder, enabled })),
        problems,
      };
    },
    async commands(turn) {
      return (await find(turn)).found.flatMap(({ name, path, isCommand }) => (isCommand ? { name, path } : []));
    },
    async sections(sections, turn) {
      const lines: string[] = [];
      for (const { name, description, path } of await enabledFor(turn))
        if (!(await turn.isReadDenied(path))) lines.push(`- ${name}: ${description}`);
      if (lines.length === 0) return sections;
      return [...sections, { name: "skills", text: [INDEX_LEAD, ...lines].join("\n"), placement: "instructions" }];
    },
    async tools(tools, turn) {
      const enabled = await enabledFor(turn);
      if (enabled.length === 0) return tools;
      return [
        ...new Set([...tools, loadTool(enabled, places), ...enabled.flatMap(({ name }) => ownTools.get(name) ?? [])]),
      ];
    },
  };
}
