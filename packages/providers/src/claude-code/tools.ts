/** What Claude Code's own tools are as activities, and what they would do. */
import { homedir } from "node:os";
import { resolve } from "node:path";
import type { Action, Diff, JsonObject } from "@turnwise/transcript";
import type { AuthorizeRequest } from "@turnwise/transcript/provider";
import { commandActions } from "../agent/command-actions.ts";
import { diffOf, wholeHunk } from "../agent/index.ts";

type Intent = AuthorizeRequest["intent"];

const kinds = new Map(
  Object.entries({
    command: ["Bash", "PowerShell", "Monitor"],
    edit: ["Write", "Edit", "MultiEdit", "NotebookEdit"],
    read: ["Read"],
    search: ["Glob", "Grep", "WebSearch"],
    agent: ["Agent", "Task"],
  }).flatMap(([kind, names]) => names.map((name) => [name, kind])),
);

/** These change only Claude Code's own notes. They show as a plan, or not at all. */
const bookkeeping = new Set(["TodoWrite", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList", "ToolSearch"]);

/** These act on nothing outside the session, so they run unless a rule says otherwise. */
const harmless = new Set(["EnterPlanMode", "TaskStop", "TaskOutput", "CronList", "ReportFindings"]);

export function kindOf(name: string): string {
  return kinds.get(name) ?? "tool";
}

export function isBookkeeping(name: string): boolean {
  return bookkeeping.has(name);
}

/** Where relative paths and `~` lead. */
export interface Place {
  cwd: string;
  home?: string | undefined;
  /** The conversation's folder, once Claude Code's shell may have left it for `cwd`. */
  root?: string;
}

/**
 * Throws when the input lacks what the policy has to judge. A tool that we do not know has the effect `tool`.
 * `contentOf` gives the text that a `Write` would replace.
 */
export function intentOf(
  name: string,
  input: unknown,
  { cwd, home = homedir(), root = cwd }: Place,
  contentOf: (path: string) => string = () => "",
): Intent {
  const fields = (input ?? {}) as JsonObject;
  const text = (key: string): string => {
    const value = fields[key];
    if (typeof value !== "string") throw new Error(`${name} needs \`${key}\` to be a string.`);
    return value;
  };
  // Claude Code trims a path and expands `~` before it uses it.
  const locate = (path: string, from = cwd): string =>
    resolve(
      from,
      path.trim().replace(/^~(?=$|[/\\])/, () => home),
    );
  const one = (effect: Action["effect"], target: string, title = target): Intent => ({
    actions: [{ effect, target }],
    title,
  });

  switch (kindOf(name)) {
    case "command":
      return { actions: commandActions(text("command"), root, cwd), title: text("command") };
    case "read":
      return one("read", locate(text("file_path")));
    case "edit": {
      const path = locate(text(name === "NotebookEdit" ? "notebook_path" : "file_path"));
      const change = name === "Write" ? { old_string: contentOf(path), new_string: fields.content } : fields;
      return { ...one("write", path), diffs: [proposedDiff(path, change)] };
    }
    case "search": {
      if (name === "WebSearch") return { actions: [{ effect: "network" }], title: text("query") };
      const folder = locate(fields.path === undefined ? "." : text("path"));
      // A glob may itself lead out of the folder.
      const fixedPart = name === "Glob" ? text("pattern").replace(/[^/]*[*?[{].*$/s, "") : "";
      return one("read", locate(fixedPart, folder), text("pattern"));
    }
    default: {
      // A sub-agent's actions are gated one by one. With `isolation` it would make a worktree or run elsewhere.
      const contained = harmless.has(name) || (kindOf(name) === "agent" && !fields.isolation);
      const title = typeof fields.description === "string" && { title: fields.description };
      return { actions: contained ? [] : [{ effect: "tool" }], ...title };
    }
  }
}

/** The change as the input states it. Its place in the file is known only once it is made. */
function proposedDiff(path: string, input: JsonObject): Diff {
  const edits = Array.isArray(input.edits) ? (input.edits as JsonObject[]) : [input];
  const hunks = edits.map(({ old_string, new_string, new_source }) =>
    wholeHunk(String(old_string ?? ""), String(new_string ?? new_source ?? "")),
  );
  return diffOf(path, hunks.join(""));
}
