import { unescaped } from "@turnwise/core/store-kit";
import type { Channel } from "./channel.ts";
import type { Database } from "./database.ts";

/** A machine that can run some agents in some folders. */
export interface Host {
  name: string;
  /** Provider ids. */
  agents: string[];
  folders: string[];
}

/** What Temporal workers keep in the database beside the conversations. */
export interface Dispatch {
  /** Carries offers of work between senders and workers. */
  channel: Pick<Channel, "send" | "listen" | "open">;
  /**
   * Conversations that nobody attends: those whose lease has run out, and those that have been due for over `ageMs`,
   * because the wake-up was lost. Each goes to one caller, and is due again `ageMs` later. One whose lease is held is
   * left out: its holder reads the inbox, and Temporal refuses a run's signals past 10,000.
   */
  claimOverdue(ageMs: number): Promise<string[]>;
  advertise(host: Host, ttlMs: number): Promise<void>;
  /** The live hosts that have any of these agents. */
  hostsWith(agents: string[]): Promise<Host[]>;
}

export function dispatchOn(database: Database, channel: Channel): Dispatch {
  return {
    channel,
    async claimOverdue(ageMs) {
      const rows = await database.once<{ id: string }>(
        `UPDATE @.conversations SET due_since = now() WHERE key = ANY(ARRAY(
           SELECT key FROM @.conversations
           WHERE (due_since < now() - $1 * interval '1 ms' AND (lease_token IS NULL OR lease_expires <= now()))
             OR (lease_token IS NOT NULL AND lease_expires <= now() AND (due_since IS NULL OR due_since < lease_expires))
           ORDER BY due_since NULLS FIRST LIMIT 500 FOR NO KEY UPDATE SKIP LOCKED
         )) RETURNING id`,
        [ageMs],
      );
      return rows.map(({ id }) => unescaped(id));
    },
    async advertise({ name, agents, folders }, ttlMs) {
      await database.repeatable(
        `WITH gone AS (DELETE FROM @.hosts WHERE name != $1 AND expires < now() - interval '1 day')
         INSERT INTO @.hosts VALUES ($1, $2, $3, now() + $4 * interval '1 ms') ON CONFLICT (name)
         DO UPDATE SET agents = excluded.agents, folders = excluded.folders, expires = excluded.expires`,
        [name, agents, folders, ttlMs],
      );
    },
    hostsWith: (agents) =>
      database.repeatable("SELECT name, agents, folders FROM @.hosts WHERE agents && $1 AND expires > now()", [agents]),
  };
}
