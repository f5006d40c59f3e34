/** What Codex may take from the folder that a thread works in. */

import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { AgentHost, OpenOptions } from "@turnwise/transcript/provider";
import { foldersFrom, isProjectTrusted, mayLoadInstructions } from "../agent/index.ts";
import type { Confinable } from "../agent/options.ts";
import type { Lease, Pool } from "../agent/pool.ts";
import { gitFilters } from "./git-filters.ts";
import { type Config, type Layer, program } from "./protocol.ts";
import { type AppServer, startServer } from "./server.ts";

export interface Project {
  config: Config;
  layers: Layer[];
  loadsInstructions: boolean;
}

const configuration = ["config.toml", "hooks.json", "rules", "agents"];

/** Gives a process that trusts the folder as far as the user does, and the configuration that it finds there. */
export async function enterProject(
  pool: Pool<AppServer>,
  options: Confinable,
  { cwd, signal }: OpenOptions,
  host: AgentHost,
): Promise<{ lease: Lease<AppServer>; project: Project }> {
  const acquire = (key?: string): Promise<Lease<AppServer>> =>
    pool.acquire({ key, signal, start: options.launcher && ((unwanted) => startServer(options, key, unwanted)) });
  let lease = await acquire();
  try {
    let found = await readConfig(lease.value, cwd, signal);
    const loaded = projectFolders(found.layers.filter(({ disabledReason }) => !disabledReason));
    const skipped = projectFolders(found.layers.filter(({ disabledReason }) => disabledReason));
    const folder = await realpath(cwd);
    const trustedInAgent = skipped.length === 0 && (loaded.length > 0 || isTrustedInCodex(found.config, folder));
    const trusted = await isProjectTrusted(program, options, host, {
      cwd,
      trustedInAgent,
      skippable: skipped.flatMap((each) => configuration.map((name) => join(each, name))).filter(existsSync),
      unskippable: (options.trustProject ?? trustedInAgent) ? [] : await gitFilters(options, folder),
    });

    const misjudged = trusted ? skipped : options.trustProject === false ? loaded : [];
    if (misjudged.length > 0) {
      // `config/read` and `hooks/list` take no settings, so this one has to be the process's.
      await lease.release();
      lease = await acquire(trustSetting(misjudged.map(dirname), trusted));
      found = await readConfig(lease.value, cwd, signal);
    }

    const names = ["AGENTS.override.md", "AGENTS.md", ...(found.config.project_doc_fallback_filenames ?? [])];
    return { lease, project: { ...found, loadsInstructions: await mayLoadInstructions(host, { cwd, names }) } };
  } catch (error) {
    await lease.release();
    throw error;
  }
}

async function readConfig(
  server: AppServer,
  cwd: string,
  signal: AbortSignal,
): Promise<Pick<Project, "config" | "layers">> {
  const params = { cwd, includeLayers: true };
  const { config, layers = [] } = await server.request<{ config: Config; layers?: Layer[] }>("config/read", params, {
    signal,
  });
  return { config, layers };
}

/** A repository inside a trusted folder is somebody else's work. */
function isTrustedInCodex({ projects }: Config, folder: string): boolean {
  const root = foldersFrom(folder).find((each) => existsSync(join(each, ".git"))) ?? folder;
  return (projects?.[folder] ?? projects?.[root])?.trust_level === "trusted";
}

function projectFolders(layers: Layer[]): string[] {
  return layers.flatMap(({ name }) => name.dotCodexFolder ?? []);
}

function trustSetting(folders: string[], trusted: boolean): string {
  const level = trusted ? "trusted" : "untrusted";
  return `projects={${folders.map((folder) => `${JSON.stringify(folder)}={trust_level="${level}"}`).join(",")}}`;
}
