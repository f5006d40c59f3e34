import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { messageOf, type Notice } from "@turnwise/transcript";
import { BoundedCache } from "@turnwise/transcript/cache";
import { decode } from "../fs/encoding.ts";
import { parseSkill, type SkillFile } from "./parse.ts";

export interface FoundSkill extends SkillFile {
  folder: string;
  /** Its `SKILL.md`. */
  path: string;
}

const MAX_FILE_BYTES = 256_000;
const MAX_SKILLS = 500;
const MAX_DEPTH = 3;
const CACHED_BYTES = 32 * 2 ** 20;

/** Finds skills. It looks at the folders each time, and parses only the files that have changed. */
export class Catalog {
  readonly #parsed = new BoundedCache<{ stamp: string; skill: Promise<SkillFile> }>(CACHED_BYTES);

  /** Of two skills with one name, that of the earlier folder is used. */
  async scan(folders: readonly string[]): Promise<{ skills: FoundSkill[]; problems: Notice[] }> {
    const skills = new Map<string, FoundSkill>();
    const problems: Notice[] = [];
    const report = (message: string): number => problems.push({ code: "skill-invalid", level: "warning", message });
    const visited = new Set<string>();
    for (const root of folders) {
      const ownNames = new Set<string>();
      for await (const { folder, path } of skillFiles(root, MAX_DEPTH, visited)) {
        if (skills.size === MAX_SKILLS) {
          report(`Only ${MAX_SKILLS} skills are loaded: those from ${folder} on are left out.`);
          break;
        }
        try {
          const skill = await this.#read(path, basename(folder));
          if (ownNames.has(skill.name)) throw new Error(`another skill beside it is also named "${skill.name}"`);
          ownNames.add(skill.name);
          if (!skills.has(skill.name)) skills.set(skill.name, { ...skill, folder, path });
        } catch (error) {
          report(`The skill ${path} is left out: ${messageOf(error)}.`);
        }
      }
    }
    return { skills: [...skills.values()], problems };
  }

  async #read(path: string, folderName: string): Promise<SkillFile> {
    // Its description goes into the prompt with nobody asked, so it may not come from just any file.
    if (!/\.(md|markdown)$/i.test(await realpath(path))) throw new Error("it links to a file that is not Markdown");
    const stats = await stat(path);
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) throw new Error("it is not a file of at most 256 KB");
    const stamp = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
    const known = this.#parsed.get(path);
    if (known?.stamp === stamp) return known.skill;
    const skill = parseSkill(decode(await readFile(path)), folderName);
    this.#parsed.set(path, { stamp, skill }, 2 * stats.size);
    return skill;
  }
}

/** Links are followed, since that is how one skill is shared between agents; `visited` makes each count once. */
async function* skillFiles(
  folder: string,
  depth: number,
  visited: Set<string>,
): AsyncGenerator<{ folder: string; path: string }> {
  const real = await realpath(folder).catch(() => undefined);
  if (real === undefined || visited.has(real)) return;
  visited.add(real);
  const children = await readdir(folder, { withFileTypes: true }).catch(() => []);
  children.sort((first, second) => (first.name < second.name ? -1 : 1));
  const file = children.find(({ name }) => name.toLowerCase() === "skill.md");
  if (file) return yield { folder, path: join(folder, file.name) };
  for (const child of depth > 0 ? children : []) {
    if (child.isFile() || child.name.startsWith(".") || child.name === "node_modules") continue;
    yield* skillFiles(join(folder, child.name), depth - 1, visited);
  }
}
