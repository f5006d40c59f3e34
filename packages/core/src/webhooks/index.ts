import type { EventType } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Plugin } from "@turnwise/transcript/plugin";
import { eventTypes } from "@turnwise/transcript/schemas";
import { invalidConfig } from "../errors.ts";
import { Courier } from "./courier.ts";
import { Receiver } from "./receiver.ts";

/** Where events go, and which. */
export interface WebhookOptions {
  url: string;
  /** `whsec_` and a key in base64. The receiver verifies with the same. */
  secret: string;
  /** Default: `request.opened` and each turn's ending. */
  events?: readonly EventType[] | undefined;
}

const DEFAULT_EVENTS: EventType[] = ["request.opened", "turn.completed", "turn.failed", "turn.cancelled"];

/** Posts events as JSON, signed as Standard Webhooks are. Each is sent at least once, across restarts, and no turn waits for it. */
export function webhooks(options: WebhookOptions): Plugin {
  checkOptionNames("webhooks()", options, { url: true, secret: true, events: true });
  const receiver = new Receiver(options?.url, options?.secret);
  const types = checkTypes(options.events ?? DEFAULT_EVENTS);
  let courier: Courier | undefined;
  return {
    name: "webhooks",
    secrets: () => [receiver.key],
    setup(host) {
      courier = new Courier(host, receiver, types);
    },
    event(event) {
      if (types.includes(event.type)) courier?.add(event);
    },
    close: () => courier?.close(),
  };
}

/** Deltas are pruned from the log when their turn ends, so they could not be sent again. */
function checkTypes(types: readonly EventType[]): EventType[] {
  const known = eventTypes.filter((type) => !type.endsWith(".delta") && type !== "activity.event");
  if (Array.isArray(types) && types.length > 0 && types.every((type) => known.includes(type))) return [...types];
  throw invalidConfig(
    `The webhook's \`events\` is ${JSON.stringify(types)}.`,
    `Pass a list of one or more of: ${known.join(", ")}.`,
  );
}
