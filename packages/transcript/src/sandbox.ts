/** What confines programs. `sandbox()` implements it on this machine; a container or another machine could too. */
import type { Action, Notice } from "./values.ts";

/** What goes in the orchestrator's `sandbox`. */
export interface Sandbox {
  /** Confines a program for real. Throws `sandbox-unavailable`, with the fix, if that fails. */
  check(): Promise<void>;
  launcher(rules: Confinement): Launcher;
  /** Removes the state folders of a conversation whose agents are closed. */
  erase(conversationId: string): Promise<void>;
}

/** One conversation's rules. Core makes them from the policy. */
export interface Confinement {
  conversationId: string;
  /** The folder that programs may write. */
  cwd: string;
  /** Asked at each start, with the folders that would otherwise be writable, and the home folders to look in. */
  files(folders: { writable: readonly string[]; homes: readonly string[] }): Promise<FileRules>;
  /** Puts a `network` action to the gate. It never rejects. */
  mayConnect(action: Action): Promise<boolean>;
  notice(notice: Notice): void;
}

/** What is kept from a program. */
export interface FileRules {
  hidden: Region[];
  /** One that does not exist may not be made. */
  readOnly: Region[];
}

/** A file, or a folder with all that is in it. Paths are absolute. */
export interface Region {
  path: string;
  /** Links in these are not followed. */
  except?: readonly string[];
}

/** Starts one conversation's programs. Hand it to `launch` or `startProcess`, from `@turnwise/process`. */
export interface Launcher {
  /** A folder for an agent's sessions and settings, which lasts until the conversation is erased. */
  stateFolder(agent: string): Promise<string>;
  /** Gives the command that runs `command` confined, or throws `sandbox-unavailable`. */
  confine(command: Command, needs?: Needs): Promise<Confined>;
}

/** A program to start, with its whole environment. */
export interface Command {
  command: string;
  args: readonly string[];
  cwd?: string | undefined;
  env: Record<string, string | undefined>;
}

/** What an agent needs besides the conversation's folder. */
export interface Needs {
  /** Folders that it must see, such as one with a plugin of the adapter's. */
  read?: readonly string[];
  /** Its state folder. */
  write?: readonly string[];
  /** One of those, to be its HOME. For an agent that cannot be told in any other way where to keep its state. */
  home?: string | undefined;
  /** The user's own copy of its state. What `read` names in there stays readable. */
  hide?: readonly string[];
  /** What it reaches without asking: its model service, and the adapter's servers on loopback. */
  services?: readonly Service[];
  /** Hosts that it calls by itself and can do without. Unless one is a service, it is refused and nobody is asked. */
  unwanted?: readonly string[];
}

/** A server, of which only the scheme, host and port count. */
export interface Service {
  url: string;
  /**
   * Real keys, by the placeholders that the agent holds. They are put into requests to this server alone. A function
   * is asked for each request, for a token that expires.
   */
  keys?: Readonly<Record<string, string | (() => Promise<string>)>>;
}

/** The command to start in the program's place, and the ways in and out while it runs. */
export interface Confined extends Command {
  /** Gives the URL at which the program reaches a server that the host has since started on loopback. */
  expose(url: string): Promise<string>;
  /** Gives the URL at which the host reaches a server that the program has started on its loopback. */
  reach(url: string): Promise<string>;
  /** Call it when the program has ended, or did not start. It never rejects. */
  release(): Promise<void>;
}
