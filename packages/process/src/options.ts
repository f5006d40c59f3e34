/** What the user of an adapter may say about how its program starts. */
export interface ProgramOptions {
  /** A name to search for, or a path. Default: the agent's usual name. */
  command?: string | undefined;
  /** Placed before the adapter's own arguments, so that `command` may be a launcher such as `npx`. */
  args?: string[] | undefined;
  /** Added to what it inherits. `undefined` removes a variable. */
  env?: Environment | undefined;
  /**
   * By default it inherits paths, locale, proxies, certificates, its own variables and model vendors' keys. `true`
   * gives it all of this process's variables. `false` gives none, and only the `PATH` and `HOME` in `env` are searched.
   */
  inheritEnv?: boolean | undefined;
}

/** Variables by name. `undefined` stands for one that is not set. */
export type Environment = Record<string, string | undefined>;

/** What an adapter knows about its program. */
export interface Program {
  /** For people, such as `Claude Code`. */
  name: string;
  command: string;
  /** The command line that installs it. */
  install?: string | undefined;
  /** The command line that signs in. */
  signIn?: string | undefined;
  /** The version that the real-program tests run. */
  testedVersion?: string | undefined;
  /** Those of other major versions that they run too. */
  alsoTested?: readonly string[] | undefined;
  /** The major versions that the adapter can drive. Any other is unavailable. Default: that of `testedVersion`. */
  majorVersions?: readonly number[] | undefined;
  /** The names of its own variables, which it inherits. Default: those that begin with the first word of `name`. */
  variables?: RegExp | undefined;
  /**
   * The user's own settings files, never a project's. It inherits the variables that they refer to, and a cloud's
   * credentials if they choose that cloud's models. A missing file is passed over.
   */
  settingsFiles?: ((env: Environment) => string[]) | undefined;
}

/** For looking a variable up. Never hand it to a process: by default an agent gets only part of it. */
export function environmentOf({ env, inheritEnv = true }: ProgramOptions): Environment {
  return { ...(inheritEnv && process.env), ...env };
}

/** The key under which `env` holds a variable. Windows ignores case, but a copy of `process.env` does not. */
export function keyOf(env: Environment, name: string, platform: NodeJS.Platform): string {
  return (platform === "win32" && Object.keys(env).findLast((key) => key.toUpperCase() === name)) || name;
}
