import type { EventBody } from "@turnwise/transcript";
import type { Ledger, OpenTurn } from "../log/ledger.ts";
import type { CommandOf, ConversationHead } from "../log/lookup.ts";
import type { BetweenTurns } from "./agent/link.ts";
import type { Given } from "./given.ts";

/** Everything that a running turn may read from its conversation, or do to it. */
export interface TurnPort {
  readonly conversation: ConversationHead;
  /** The conversation's state, built from the log up to the last event written. */
  readonly ledger: Readonly<Ledger>;
  readonly record: OpenTurn;
  readonly given: Given;
  /** Whether this is an agent's turn that a crash or `close()` cut off. */
  readonly wasCutOff: boolean;
  /** Whether a turn that was cut off should continue. If not, it fails. */
  readonly goesOn: boolean;
  /** Lets an agent's session, which outlives the turn, report to the conversation after the turn has ended. */
  readonly betweenTurns: BetweenTurns;
  /** Returns the event's `seq`. */
  write(body: EventBody): number;
  /** Resolves once the store has all that was written. */
  commit(): Promise<void>;
  /** Writes the turn's ending, and takes its commands out of the inbox. */
  end(ending: EventBody): void;
  /** The steering messages that wait for this turn. */
  steering(): CommandOf<"steer">[];
  /** Takes a steering message out of the inbox. */
  consume(steering: CommandOf<"steer">): void;
  /** Carries out what is in the inbox now. Never rejects. */
  catchUp(): Promise<void>;
  /** Whether this process wants to stop before the next step. */
  isDraining(): boolean;
}
