import { EventEmitter } from "node:events";
import { type EventType, isTurnEnd, messageOf, type Notice, resultOf, type TurnwiseEvent } from "@turnwise/transcript";
import type { Plugin } from "@turnwise/transcript/plugin";
import { frozen } from "../frozen.ts";
import { outsideHolds } from "../holds.ts";
import { stateOf } from "../log/ledger.ts";
import type { ActiveTurn } from "../turn/active-turn.ts";
import type { Work } from "./work.ts";

/** `event` is every event. `error` is a failure that has no turn to report it, such as a listener's. */
export type Listeners = { [Type in EventType]: (event: TurnwiseEvent<Type>) => void } & {
  event: (event: TurnwiseEvent) => void;
  error: (error: unknown) => void;
};

interface Audience {
  plugins: readonly Plugin[];
  work: Work;
  notice(conversationId: string, turnId: string | undefined, notice: Notice): void;
}

/** Tells listeners and plugins what has happened. Nothing that they throw reaches a turn. */
export class Announcer {
  readonly emitter = new EventEmitter<{ [Name in keyof Listeners]: Parameters<Listeners[Name]> }>().setMaxListeners(0);
  readonly #audience: Audience;

  constructor(audience: Audience) {
    this.#audience = audience;
  }

  report(error: unknown): void {
    try {
      this.emitter.emit("error", error);
    } catch {
      // Nobody listens, or an error listener threw. Either way there is nowhere to report it.
    }
  }

  stored(conversationId: string, events: readonly TurnwiseEvent[]): void {
    const { plugins, work } = this.#audience;
    for (const plugin of plugins)
      if (plugin.event)
        work.inHook(conversationId, () => Promise.all(events.map((event) => this.#tell(plugin, event))));
    outsideHolds(() => {
      for (const event of events) for (const name of ["event", event.type] as const) this.#emit(name, event);
    });
  }

  ended(turn: ActiveTurn): void {
    const { plugins, work } = this.#audience;
    const { conversationId, turnId } = turn.info;
    const notice = (body: Notice): void => this.#audience.notice(conversationId, turnId, body);
    for (const plugin of plugins.filter(({ afterTurn }) => afterTurn)) {
      work.inHook(conversationId, async ({ signal }) => {
        // If the turn's ending could not be stored, skip the hook. The code that runs the turn reports that failure.
        const [commit] = await Promise.allSettled([turn.commit()]);
        if (commit.status === "rejected") return;
        try {
          await plugin.afterTurn?.(resultOf(frozen(stateOf(turn.record))), { ...turn.info, signal, notice });
        } catch (error) {
          notice(failureOf(plugin, error));
        }
      });
    }
  }

  #emit(name: "event" | EventType, event: TurnwiseEvent): void {
    if (this.emitter.listenerCount(name) === 0) return;
    for (const listener of this.emitter.listeners(name) as ((event: TurnwiseEvent) => unknown)[])
      new Promise((resolve) => resolve(listener(event))).catch((error) => this.report(error));
  }

  async #tell(plugin: Plugin, event: TurnwiseEvent): Promise<void> {
    try {
      await plugin.event?.(event);
    } catch (error) {
      // Only a failure on a turn's last event becomes a notice. A notice is an event too, so a plugin that always
      // throws would otherwise loop for ever.
      if (isTurnEnd(event)) this.#audience.notice(event.conversationId, event.turnId, failureOf(plugin, error));
      this.report(error);
    }
  }
}

function failureOf(plugin: Plugin, error: unknown): Notice {
  return {
    code: "plugin-failed",
    level: "warning",
    message: `The plugin "${plugin.name}" failed: ${messageOf(error)}`,
  };
}
