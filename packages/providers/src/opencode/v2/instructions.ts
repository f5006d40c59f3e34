/** OpenCode 2 reads `AGENTS.md` files by itself, through links too. Each is judged before the model reads it. */
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { foldersFrom } from "../../agent/index.ts";
import { type Guard, sectionOf } from "../../agent/opencode/guard.ts";

const NAME = "AGENTS.md";
const HEADING = /^(?:Instructions from: (.+)|The instructions from (.+) changed\. Here's the diff:)$/gm;

/** The text as it is, or, if it has a file that may not be read, only its other files. */
export async function withReadableFiles(guard: Guard, cwd: string, text: string, over: AbortSignal): Promise<string> {
  const named = [...text.matchAll(HEADING)].map(([, added, changed]) => added ?? changed ?? "").filter(isAbsolute);
  if (named.length === 0) return text;
  const inProject = await filesIn(foldersFrom(cwd));
  const allowed: string[] = [];
  for (const real of named) {
    // A heading names where a link leads, and the policy has to see the link too.
    const path = inProject.find((file) => file.real === real)?.path ?? real;
    if (await guard.mayLoad(path, over)) allowed.push(path);
  }
  if (allowed.length === named.length) return text;
  // A refused file may itself hold what looks like a heading, so nothing is cut out of the text.
  return (await Promise.all(allowed.map((path) => sectionOf(path)))).join("");
}

/** A read brings along the instruction files of the folders between `cwd` and it. Gives one that may not be read. */
export async function refusedOnTheWay(
  guard: Guard,
  cwd: string,
  target: string,
  over: AbortSignal,
): Promise<string | undefined> {
  const real = await realpath(target).catch(() => undefined);
  if (real === undefined) return undefined;
  const above = foldersFrom(cwd);
  // A project reaches up to its repository's root, and a link in it may lead anywhere.
  const project = above.find((folder) => existsSync(join(folder, ".git"))) ?? cwd;
  if (!foldersFrom(target).includes(project)) return undefined;
  for (const { path, real: file } of await filesIn(foldersFrom(real).filter((folder) => !above.includes(folder)))) {
    if (file !== real && !(await guard.mayLoad(path, over))) return path;
  }
  return undefined;
}

async function filesIn(folders: string[]): Promise<{ path: string; real: string }[]> {
  const found = folders
    .map((folder) => join(folder, NAME))
    .map((path) =>
      realpath(path).then(
        (real) => [{ path, real }],
        () => [],
      ),
    );
  return (await Promise.all(found)).flat();
}
