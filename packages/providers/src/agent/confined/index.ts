/** Sets an agent up for a sandbox: state of its own, and placeholders for its keys. */
import { randomBytes } from "node:crypto";
import { lstat, mkdir, readFile, rename, rm, stat, symlink, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { locate } from "@turnwise/process";
import type { Launcher, Needs } from "@turnwise/transcript/sandbox";
import type { AgentOptions, Confinable, Environment, Program } from "../options.ts";
import { maskEnvironment, maskText } from "./placeholders.ts";
import { servicesOf, type Vendor } from "./services.ts";
import { lastingCopy, type SignIns } from "./sign-ins.ts";

/** One folder of an agent's state. */
export interface StateFolder {
  /** The user's own, which the sandbox hides. */
  users: string;
  /** Its path below the folder that the agent is pointed at, if that is not the folder itself. */
  name?: string;
  /** Settings files, which are copied with placeholders for their keys, and folders, which can be read. */
  entries?: readonly string[];
  /** Such files that the user keeps outside the folder. */
  files?: readonly string[];
  /** Points the agent at the private folder. */
  variables?(folder: string): Environment;
  signIns?: SignIns;
}

/** What an adapter knows about its agent's files and services. */
export interface ConfinedSetup {
  folders: readonly StateFolder[];
  /** The one vendor whose service it uses when its settings name no other. Default: each that it has a key for. */
  vendor?: Vendor;
  /** Gives it a private HOME, with its folders in it. */
  home?: { variables(): Environment };
  /** Servers that it always needs, each with the names of the variables and settings that hold its keys. */
  services?: Readonly<Record<string, readonly string[]>> | undefined;
  /** Hosts that it can do without. Name the one that it signs in at, or a real token could come inside. */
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
  const { folders, home, unwanted, ...known } = setup(env);
  const stateFolder = (name: string | number): Promise<string> =>
    launcher.stateFolder(`${options.id ?? program.name} ${name}`);
  const ownHome = home && (await stateFolder("home"));
  const needs = { read: [] as string[], write: ownHome ? [ownHome] : [], hide: [] as string[], home: ownHome };
  const texts: string[] = [];
  const tokens = new Map<unknown, () => Promise<string>>();
  const variables: Environment = { ...home?.variables() };

  for (const [index, folder] of folders.entries()) {
    const { users, signIns, files = [] } = folder;
    const top = ownHome ?? (await stateFolder(index));
    const own = await makeFolder(top, folder.name ?? "");
    for (const source of [...(folder.entries ?? []).map((name) => join(users, name)), ...files]) {
      const found = await stat(source).catch(() => undefined);
      const lasting = signIns?.file === basename(source) ? await lastingCopy(source, signIns, options) : undefined;
      const text = lasting ? lasting.text : found?.isFile() ? await readFile(source, "utf8") : undefined;
      for (const [token, current] of lasting?.tokens ?? []) tokens.set(token, current);
      if (lasting?.text) signIns?.onCopy?.(maskText(lasting.text));
      if (text !== undefined) texts.push(text);
      if (found?.isDirectory()) needs.read.push(source);
      await replace(join(own, basename(source)), text, found?.isDirectory() ? source : undefined);
    }
    needs.write.push(own);
    needs.hide.push(users, ...files);
    Object.assign(variables, folder.variables?.(top));
  }

  const services = (await servicesOf(env, texts, known)).map(({ url, keys = {} }) => ({
    url,
    keys: Object.fromEntries(Object.entries(keys).map(([placeholder, key]) => [placeholder, tokens.get(key) ?? key])),
  }));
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
    ownHome,
    launcher: { ...launcher, confine: (start, more) => launcher.confine(start, withNeeds(more)) } satisfies Launcher,
  };
}

/** A confined command may have left a link on the way, which must not be followed. */
async function makeFolder(top: string, path: string): Promise<string> {
  let folder = top;
  for (const step of path.split("/").filter(Boolean)) {
    folder = join(folder, step);
    if ((await lstat(folder).catch(() => undefined))?.isDirectory() === false) await rm(folder);
    await mkdir(folder, { recursive: true });
  }
  return folder;
}

/** Puts masked text, a link or nothing at `target`. A command may have left anything there, so it is never written through. */
async function replace(target: string, text: string | undefined, linkTo: string | undefined): Promise<void> {
  const remove = (): Promise<void> => rm(target, { recursive: true, force: true });
  const fresh = `${target}.${randomBytes(6).toString("hex")}`;
  if (text !== undefined) await writeFile(fresh, maskText(text), { flag: "wx", mode: 0o600 });
  else if (linkTo) await symlink(linkTo, fresh);
  else return remove();
  await rename(fresh, target).catch(() => remove().then(() => rename(fresh, target)));
}
