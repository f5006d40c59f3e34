import type { DatabaseSync } from "node:sqlite";
import { fs } from "../../fs.ts";
import { longId } from "../../ids.ts";
import type { Database } from "./database.ts";
import { isBusy } from "./errors.ts";
import { connect } from "./file.ts";

/**
 * Grants leases, and knows whether their holders live. Each holder keeps a lock on a numbered file beside the
 * database, which the system drops when the process ends. Unlike a process id, that cannot be reused by a stranger,
 * and it means the same in every container. Call these methods inside a write, so that no two processes race.
 */
export class Leases {
  readonly #database: Database;
  #slot: { number: number; lock?: DatabaseSync } | undefined;

  constructor(database: Database) {
    this.#database = database;
  }

  get hasSlot(): boolean {
    return this.#slot !== undefined;
  }

  /** Returns the new lease's token, or `undefined` while another holds. */
  grant(conversation: number, ttlMs: number): string | undefined {
    this.#slot ??= this.#claimSlot();
    const now = Date.now();
    const held = this.#database.get<{ slot: number }>(
      "SELECT slot FROM leases WHERE conversation = ? AND expires_at > ?",
      conversation,
      now,
    );
    if (held && (held.slot === this.#slot.number || this.#isTaken(held.slot))) return undefined;
    const token = longId();
    this.#database.run("REPLACE INTO leases VALUES (?, ?, ?, ?)", conversation, token, now + ttlMs, this.#slot.number);
    return token;
  }

  /** Frees every lease of this store at once. */
  vacate(): void {
    const slot = this.#slot;
    this.#slot = undefined;
    if (!slot?.lock) return;
    slot.lock.close();
    fs.rmSync(this.#fileOf(slot.number), { force: true });
  }

  #claimSlot(): { number: number; lock?: DatabaseSync } {
    if (this.#database.path === ":memory:") return { number: 0 };
    for (let number = 0; ; number++) {
      const lock = tryLock(this.#fileOf(number));
      if (!lock) continue;
      // Remove the leases of the slot's previous holder, which would otherwise look like ours.
      this.#database.run("DELETE FROM leases WHERE slot = ?", number);
      return { number, lock };
    }
  }

  #isTaken(slot: number): boolean {
    if (!fs.existsSync(this.#fileOf(slot))) return false;
    const lock = tryLock(this.#fileOf(slot));
    lock?.close();
    return lock === undefined;
  }

  #fileOf(slot: number): string {
    return `${this.#database.path}-lock${slot}`;
  }
}

/** Node has no file locks of its own, so the file is an empty database with a transaction left open. */
function tryLock(path: string): DatabaseSync | undefined {
  const lock = connect(path);
  try {
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return lock;
  } catch (error) {
    lock.close();
    if (isBusy(error)) return undefined;
    throw error;
  }
}
