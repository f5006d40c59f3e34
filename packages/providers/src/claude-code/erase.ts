/** Removes what Claude Code keeps of one session. It has no command for that. */
import { readdir, readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { dropLines, filesMentioning, pathsIn, removeAll } from "../agent/erase-files.ts";
import { type Environment, homeOf, readJsonLines } from "../agent/index.ts";
import { configFolder } from "./protocol.ts";
import { isSessionId, sessionFiles } from "./stored.ts";

/** Resolves to the files that may still hold some of its text. */
export async function eraseSession(env: Environment, sessionId: string): Promise<string[]> {
  // Anything shorter would be part of other sessions' names.
  if (!isSessionId(sessionId)) return [];
  const config = configFolder(env);
  const transcripts = (await sessionFiles(config, "", sessionId)).map(({ path }) => path);
  const projects = transcripts.map(dirname);

  // Tasks, file backups, sub-agents, long results, commands' output and logs are all named after the session.
  const places = [
    ...(await pathsIn(config)),
    ...(await pathsIn(join(config, "projects"))),
    ...(await outputFolders(env)),
  ];
  const named = (await Promise.all(places.map(pathsIn))).flat().filter((path) => basename(path).includes(sessionId));
  const plans = await plansOf(config, transcripts);
  const pasted = await pastedIn(config, sessionId);
  const logs = (await Promise.all(projects.map((project) => mcpLogs(env, basename(project))))).flat();

  const left = [
    ...(await dropLines([join(config, "history.jsonl"), ...logs], (entry) => entry.sessionId === sessionId)),
    ...(await removeAll([...plans, ...pasted, ...named])),
  ];
  // Its memory is the user's, and mixes what several sessions taught it.
  const shared = projects.flatMap((project) => [join(project, "memory"), join(project, "sessions-index.json")]);
  return [...left, ...(await filesMentioning(shared, sessionId))];
}

/** One for each project, in the temporary folder. */
async function outputFolders(env: Environment): Promise<string[]> {
  const roots = new Set([env.CLAUDE_CODE_TMPDIR, env.TMPDIR, tmpdir(), "/tmp"].filter((root) => root !== undefined));
  const name = process.getuid ? `claude-${process.getuid()}` : "claude";
  return (await Promise.all([...roots].map((root) => pathsIn(join(root, name))))).flat();
}

/** A plan file is named after a slug, which the transcript has. A sub-agent's adds its id. */
async function plansOf(config: string, transcripts: string[]): Promise<string[]> {
  const slugs = new Set<unknown>();
  for (const path of transcripts) await readJsonLines(path, ({ slug }) => slugs.add(slug)).catch(() => {});
  const plans = await pathsIn(join(config, "plans"));
  return plans.filter((path) => slugs.has(basename(path).replace(/(-agent-\w+)?\.md$/, "")));
}

/** Long text that was pasted into the session from a terminal is kept by its hash. */
async function pastedIn(config: string, sessionId: string): Promise<string[]> {
  const lines = (await readFile(join(config, "history.jsonl"), "utf8").catch(() => "")).split("\n");
  const own = lines.filter((line) => line.includes(`"sessionId":"${sessionId}"`)).join("\n");
  return [...own.matchAll(/"contentHash":"(\w+)"/g)].map(([, hash]) => join(config, "paste-cache", `${hash}.txt`));
}

/** They quote the errors of MCP tools, the host's too. */
async function mcpLogs(env: Environment, project: string): Promise<string[]> {
  const caches = [
    join(env.XDG_CACHE_HOME || join(homeOf(env), ".cache"), "claude-cli-nodejs"),
    join(homeOf(env), "Library", "Caches", "claude-cli-nodejs"),
    ...(env.LOCALAPPDATA ? [join(env.LOCALAPPDATA, "claude-cli-nodejs", "Cache")] : []),
  ];
  const logs: string[] = [];
  for (const folder of caches.map((cache) => join(cache, project))) {
    const names = await readdir(folder, { recursive: true }).catch(() => []);
    logs.push(...names.filter((name) => name.endsWith(".jsonl")).map((name) => join(folder, name)));
  }
  return logs;
}
