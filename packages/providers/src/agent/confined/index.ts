/** Sets an agent up for a sandbox: state of its own, and placeholders for its keys. */
import { randomBytes } from "node:crypto";
import { mkdir, readFile, rename, rm, stat, symlink, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { locate } from "@turnwise/process";
import type { Launcher, Needs } from "@turnwise/transcript/sandbox";
import type { AgentOptions, Confinable, Environment, Program } from "../options.ts";
import { maskEnvironment, maskText } from "./placeholders.ts";
import { servicesOf, type Vendor } from "./services.ts";

/** One folder of an agent's state. */
export interface StateFolder {
  /** The user's own, which the sandbox hides. */
  users: string;
  /** The name that the agent expects the folder to have, where its variable names the folder above. */
  name?: string;
  /** Settings files, which are copied with placeholders for their keys, and folders, which can be read. */
  entries?: readonly string[];
  /** Such files that the user keeps outside the folder. */
  files?: readonly string[];
  /** Points the agent at the private folder. */
  variables(folder: string): Environment;
}

/** What an adapter knows about its agent's files and services. */
export interface ConfinedSetup {
  folders: readonly StateFolder[];
  /** The one vendor whose service it uses when its settings name no other. Default: each that it has a key for. */
  vendor?: Vendor;
  unwanted?: Needs["unwanted"];
}

/** The options that start the agent through the launcher. With no launcher, they are the given ones. */
export async function confinedOptions<Options extends AgentOptions>(
  program: Program,
  options: Options,
  launcher: Launcher | undefined,
  setup: (env: Environment) => ConfinedSetup,
): Promise<Options & Confinable> {
  if (!launcher) return options;
  const { command, args, env } = await locate(program, options);
  const { folders, vendor, unwanted } = setup(env);
  const needs = { read: [] as string[], write: [] as string[], hide: [] as string[] };
  const texts: string[] = [];
  const variables: Environment = {};

  for (const [index, folder] of folders.entries()) {
    const top = await launcher.stateFolder(`${options.id ?? program.name} ${index}`);
    const own = join(top, folder.name ?? "");
    await mkdir(own, { recursive: true });
    const sources = [...(folder.entries ?? []).map((name) => join(folder.users, name)), ...(folder.files ?? [])];
    for (const source of sources) {
      const mirrored = await mirror(source, join(own, basename(source)));
      if (mirrored.text !== undefined) texts.push(mirrored.text);
      if (mirrored.isFolder) needs.read.push(source);
    }
    needs.write.push(own);
    needs.hide.push(folder.users, ...(folder.files ?? []));
    Object.assign(variables, folder.variables(top));
  }

  const services = await servicesOf(env, texts, vendor);
  const withNeeds = (more: Needs = {}): Needs => ({
    ...needs,
    unwanted,
    read: [...needs.read, ...(more.read ?? [])],
    write: [...needs.write, ...(more.write ?? [])],
    services: [...services, ...(more.services ?? [])],
  });
  return {
    ...options,
    command,
    args: [...args],
    env: { ...maskEnvironment(env), ...variables },
    inheritEnv: false,
    launcher: { ...launcher, confine: (start, more) => launcher.confine(start, withNeeds(more)) } satisfies Launcher,
  };
}

/** A confined command may have left anything at `target`, so it is replaced and never written through. */
async function mirror(source: string, target: string): Promise<{ text?: string; isFolder?: boolean }> {
  const found = await stat(source).catch(() => undefined);
  const text = found?.isFile() ? await readFile(source, "utf8") : undefined;
  const fresh = `${target}.${randomBytes(6).toString("hex")}`;
  if (text !== undefined) await writeFile(fresh, maskText(text), { flag: "wx", mode: 0o600 });
  else if (found) await symlink(source, fresh);
  const remove = (): Promise<void> => rm(target, { recursive: true, force: true });
  if (found) await rename(fresh, target).catch(() => remove().then(() => rename(fresh, target)));
  else await remove();
  return { text, isFolder: found?.isDirectory() };
}
