import { randomUUID } from "node:crypto";
import { defineAgent } from "@turnwise/providers";
import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames, givenOptions, type Optional } from "@turnwise/transcript/options";
import type { AgentProvider, Coverage, Message } from "@turnwise/transcript/provider";
import { Player, type Scripted } from "../player.ts";
import type { Script } from "../script.ts";
import { FakeSession, type OwnCall, type Perform } from "./session.ts";

export interface FakeAgentOptions {
  /** Default `fake-agent`. */
  id?: string | undefined;
  /** Default: all. */
  capabilities?: Optional<AgentProvider["capabilities"]> | undefined;
  /** What it declares. Default: `enforced` throughout. */
  coverage?: Optional<Coverage> | undefined;
  /** Gives the output of an allowed command, write or read. Without it they succeed, and touch nothing. */
  perform?: Perform | undefined;
}

/** Its commands, writes and reads meet the gate, but touch nothing. */
export interface FakeAgent extends AgentProvider, Scripted {
  /** The commands, writes and reads that the gate allowed, in order. */
  readonly performed: OwnCall[];
}

/** An agent that runs its own loop on a script, in memory. Its sessions last as long as this object. */
export function fakeAgent(script: Script = [], options: FakeAgentOptions = {}): FakeAgent {
  checkOptionNames("fakeAgent()", options, { id: true, capabilities: true, coverage: true, perform: true });
  const player = new Player(script);
  const histories = new Map<string, Message[]>();
  const performed: OwnCall[] = [];
  const perform: Perform = (call, context) => {
    performed.push(call);
    return options.perform?.(call, context) ?? "Done.";
  };
  const enforced = { level: "enforced" } as const;

  const provider = defineAgent({
    id: options.id ?? "fake-agent",
    pricing: async () => "free",
    capabilities: {
      seed: true,
      resume: true,
      append: true,
      steer: true,
      tools: true,
      images: true,
      files: true,
      screen: true,
      ...givenOptions(options.capabilities),
    },
    coverage: {
      read: enforced,
      write: enforced,
      command: enforced,
      network: enforced,
      ...givenOptions(options.coverage),
    },
    async open(opened, host) {
      const id = opened.resume?.sessionId ?? randomUUID();
      const history = opened.resume ? histories.get(id) : [...opened.history];
      if (!history)
        throw new TurnwiseError({
          code: "session-lost",
          problem: `This fake has no session ${id}.`,
          remedy: "Start a new one.",
        });
      histories.set(id, history);
      return new FakeSession(id, { player, history, opened, host, perform });
    },
    async erase({ sessionId }) {
      histories.delete(sessionId);
      return [];
    },
  });
  return { ...provider, ...player.controls(), performed };
}
