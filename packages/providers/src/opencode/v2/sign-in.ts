/** OpenCode 2 keeps sign-ins in its database, which a scratch copy and a sandbox do not share. */
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { JsonObject } from "@turnwise/transcript";
import type { ConfinedSetup } from "../../agent/confined/index.ts";
import { lastingCopy, type SignIns } from "../../agent/confined/sign-ins.ts";
import { type AgentOptions, type Environment, environmentOf } from "../../agent/index.ts";
import { confinedSetup, dataFolder } from "../../agent/opencode/files.ts";
import { secretsInFiles } from "../../agent/stored-secrets.ts";
import { objectOf, parseJson, textOf } from "../../http/json.ts";
import type { Server } from "../server.ts";
import { listOfData } from "./catalog.ts";

/** The keys and tokens in the database. */
export function secretsInDatabase(env: Environment): string[] {
  return secretsInFiles(
    [],
    credentialsIn(env)?.map(({ value }) => textOf(value)),
  );
}

/** As for version 1, with the database in the place of `auth.json`. */
export function confinedSetup2(env: Environment, onCopy: (masked: string) => void): ConfinedSetup {
  const setup = confinedSetup(env);
  return {
    ...setup,
    folders: setup.folders.map((folder) =>
      folder.signIns ? { ...folder, signIns: { ...signInsOf(env), onCopy } } : folder,
    ),
  };
}

export async function signIn(server: Server, options: AgentOptions, masked: string | undefined): Promise<void> {
  const env = environmentOf(options);
  // It cannot renew these. A token that was renewed in a copy would sign the user out.
  const text = masked ?? (await lastingCopy(join(dataFolder(env), "auth.json"), signInsOf(env), options)).text ?? "";
  const signIns = objectOf(parseJson(text.trim()));
  // A sandbox's database still has the placeholders of the last start.
  for (const { id } of await listOfData(server, "/credential")) await server.request("DELETE", `/credential/${id}`);
  for (const [integrationID, stored] of Object.entries(signIns)) {
    const { type, key, metadata, methodID } = objectOf(stored);
    // Until version 2 has first run, they are in version 1's file, and only it can convert a subscription.
    const value = type === "api" ? { type: "key", key, metadata } : type === "key" || methodID ? stored : undefined;
    if (value) await server.request("POST", "/credential", { body: { integrationID, value } });
  }
}

function signInsOf(env: Environment): SignIns {
  async function read(): Promise<string | undefined> {
    const entries = credentialsIn(env)?.map(({ integration_id, value }) => [integration_id, parseJson(textOf(value))]);
    return entries && JSON.stringify(Object.fromEntries(entries));
  }
  return { file: "auth.json", read };
}

/** A provider's active one comes last. `undefined` if version 2 has no database yet. It blocks, as `secrets()` must. */
function credentialsIn(env: Environment): JsonObject[] | undefined {
  const path = resolve(dataFolder(env), env.OPENCODE_DB || "opencode.db");
  if (!existsSync(path)) return undefined;
  const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
  try {
    // Where there is no write-ahead log, a read-only connection would leave an empty one behind.
    const database = new DatabaseSync(path, { readOnly: existsSync(`${path}-wal`), timeout: 1000 });
    try {
      if (!database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'session_v2'").get()) return undefined;
      return database
        .prepare(
          "SELECT integration_id, value FROM credential WHERE integration_id NOT NULL ORDER BY active, time_created",
        )
        .all();
    } finally {
      database.close();
    }
  } catch {
    // OpenCode cannot read it either, and will say so.
    return undefined;
  }
}
