/** What OpenCode 2's own tools do, in the policy's terms. Most are version 1's under other names. */
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Activity } from "@turnwise/transcript";
import type { AuthorizeRequest } from "@turnwise/transcript/provider";
import * as first from "../../agent/opencode/tools.ts";
import { isObject, textOf } from "../../http/json.ts";

const formerNames = new Map([
  ["shell", "bash"],
  ["patch", "apply_patch"],
  ["subagent", "task"],
]);

/**
 * These would act past the gate: a script's `fetch` and a redirect meet no hook, a moved session works in a folder that
 * the policy does not know, a schedule starts turns that nobody watches, and the rest touch files that they do not name.
 */
export const switchedOff: RegExp =
  /^(execute|webfetch|opencode_session_move|(opencode_)?(worktree|schedule|goal|artifact|browser|image)_[a-z_]+)$/;

export function kindOf(tool: string): Activity["kind"] {
  return first.kindOf(formerNames.get(tool) ?? tool);
}

export function intentOf(
  tool: string,
  input: unknown,
  cwd: string,
  contentOf: (path: string) => string,
  home: string,
): AuthorizeRequest["intent"] {
  const describe = (value: unknown): AuthorizeRequest["intent"] =>
    first.intentOf(formerNames.get(tool) ?? tool, value, cwd, contentOf);
  if (!isObject(input)) return describe(input);
  // Its result would reach the model unscreened, and wake it after the turn.
  if ((tool === "shell" || tool === "subagent") && input.background === true) {
    throw new Error("Nothing runs in the background here. Call it again without `background`.");
  }
  const locate = (path: unknown): string =>
    resolve(
      cwd,
      textOf(path).replace(/^~(\/|$)/, () => `${home}/`),
    );
  if (tool === "patch") {
    // Its parser trims a header's line before it looks at it.
    const header = /^[^\S\n]*(\*\*\* (?:Add File|Update File|Delete File|Move to):)(.*)$/s;
    const lines = textOf(input.patchText).split("\n");
    const headers = lines.flatMap((line) => {
      const [, start, path] = header.exec(line) ?? [];
      return path ? `${start} ${locate(path.trim())}` : [];
    });
    return describe({ patchText: headers.join("\n") || input.patchText });
  }
  if (["read", "edit", "write"].includes(tool) && !textOf(input.path))
    throw new Error(`The input of ${tool} needs "path".`);
  const path = locate(input.path);
  const filePath = tool === "read" ? fileRead(path) : path;
  const intent = describe({ ...input, path, filePath, workdir: locate(input.workdir) });
  return tool === "skill" ? { ...intent, title: textOf(input.id) } : intent;
}

/** For a file that is missing, OpenCode reads one beside it whose name differs only in its spaces, quotes or accents. */
function fileRead(path: string): string {
  if (existsSync(path)) return path;
  const plain = (name: string): string =>
    name
      .normalize("NFC")
      .replace(/[\u00a0\u202f]/g, " ")
      .replace(/[\u2018\u2019]/g, "'");
  try {
    const entries = readdirSync(dirname(path), { withFileTypes: true });
    const alike = entries.filter((entry) => !entry.isDirectory() && plain(entry.name) === plain(basename(path)));
    const found = alike.find((entry) => entry.isFile()) ?? alike[0];
    return found ? join(dirname(path), found.name) : path;
  } catch {
    return path;
  }
}
