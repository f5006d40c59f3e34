import { existsSync } from "node:fs";
import { sqliteStore } from "@turnwise/core/sqlite";
import { TurnwiseError } from "@turnwise/transcript";
import { type Command, Option } from "commander";
import { defaultStorePath } from "../environment.ts";
import { printable } from "../terminal/text.ts";

export function addMigrate(program: Command): void {
  const to = new Option("--to <url>", "the Postgres database; the variable keeps a password out of `ps`");
  program
    .command("migrate")
    .description("Copy the conversations of a SQLite store into Postgres, and verify the copy")
    .option("--store <file>", "the SQLite file (default: this command's own)")
    .addOption(to.env("DATABASE_URL").makeOptionMandatory())
    .option("--schema <name>", "the schema to copy into", "turnwise")
    .action(migrate);
}

async function migrate({
  store = defaultStorePath(),
  to,
  schema,
}: {
  store?: string;
  to: string;
  schema: string;
}): Promise<void> {
  // Opening it would create it, and a mistyped path would pass for an empty store.
  if (!existsSync(store)) {
    throw new TurnwiseError({
      code: "not-found",
      problem: `There is no file ${store}.`,
      remedy: "Name one with --store.",
    });
  }
  const { copyStore, postgresStore } = await import("@turnwise/cluster");
  const target = postgresStore(to, { schema });
  const source = sqliteStore(store);
  try {
    const { conversations, events, blobs, problems } = await copyStore(source, target, (sofar) => {
      if (process.stderr.isTTY) process.stderr.write(`${sofar.conversations} copied\r`);
    });
    process.stdout.write(
      `Copied and verified: conversations ${conversations}, events ${events}, attachments ${blobs}.\n`,
    );
    for (const { conversationId, problem } of problems) {
      process.stderr.write(printable(`Not copied: ${conversationId}. ${problem}\n`));
      process.exitCode = 1;
    }
  } finally {
    await Promise.all([source.close(), target.close()]);
  }
}
