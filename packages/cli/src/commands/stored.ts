/** What the commands that work on stored conversations share. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Conversation, Orchestrator } from "@turnwise/core";
import { TurnwiseError } from "@turnwise/transcript";
import type { Provider } from "@turnwise/transcript/provider";
import type { Command } from "commander";
import { openApp } from "../app.ts";
import { loadSetup, type Setup } from "../setup.ts";
import { withConfigFlag, withStoreFlag } from "./flags.ts";

export interface StoreFlags {
  config?: string;
  store?: string;
}

export function addStoreCommand(program: Command, name: string, description: string): Command {
  return withStoreFlag(withConfigFlag(program.command(name).description(description)));
}

/** A mistyped `--store` is refused, since opening it would make an empty one. */
export async function withStore(
  { config, store }: StoreFlags,
  work: (app: Orchestrator) => Promise<void>,
  providersOf: (setup: Setup) => Provider[] = () => [],
): Promise<void> {
  if (store !== undefined && !existsSync(store))
    throw notFound(`There is no file ${resolve(store)}.`, "Check --store.");
  const setup = await loadSetup(config);
  const { app } = await openApp(setup, { providers: providersOf(setup), plugins: [], attended: false, store });
  await work(app).finally(() => app.close());
}

/** With no id, the latest conversation of this folder. */
export async function conversationIn(app: Orchestrator, id: string | undefined): Promise<Conversation> {
  const info =
    id === undefined
      ? (await app.conversations.list({ cwd: process.cwd(), limit: 1 })).items[0]
      : await app.conversations.get(id);
  if (info) return app.conversation({ id: info.id });
  throw noConversation(id);
}

export function noConversation(id: string | undefined): TurnwiseError {
  const store = "Give the --store that it ran with.";
  return id === undefined
    ? notFound("No conversation has worked in this folder.", `Name one with --conversation. ${store}`)
    : notFound(`There is no conversation "${id}".`, `turnwise list shows the ids. ${store}`);
}

export function notFound(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "not-found", problem, remedy });
}

/** A reader such as `head` may leave before the end. */
export async function print(pieces: Iterable<string> | AsyncIterable<string>): Promise<void> {
  await pipeline(pieces, process.stdout, { end: false }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}
