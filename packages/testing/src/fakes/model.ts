import { defineModel } from "@turnwise/providers";
import { checkOptionNames, givenOptions, type Optional } from "@turnwise/transcript/options";
import type { ModelProvider } from "@turnwise/transcript/provider";
import { resolveCall } from "../calls.ts";
import { Player, type Scripted } from "../player.ts";
import type { Script } from "../script.ts";
import { play, usageOf } from "./play.ts";

export interface FakeModelOptions {
  /** Default `fake`. */
  id?: string | undefined;
  /** Default: all but `output`. */
  capabilities?: Optional<ModelProvider["capabilities"]> | undefined;
  contextTokens?: number | undefined;
}

/** A model that answers from a script, in memory. A fault becomes, at once, the error that an adapter would throw. */
export function fakeModel(script: Script = [], options: FakeModelOptions = {}): ModelProvider & Scripted {
  checkOptionNames("fakeModel()", options, { id: true, capabilities: true, contextTokens: true });
  const player = new Player(script);
  const provider = defineModel({
    id: options.id ?? "fake",
    capabilities: { images: true, files: true, ...givenOptions(options.capabilities) },
    pricing: async () => "free",
    contextTokens: async () => options.contextTokens,
    async step(request, emit) {
      const reply = await play(player, request, emit);
      const tools = request.tools.map(({ name, inputSchema }) => ({ name, schema: inputSchema }));
      const calls = (reply.calls ?? []).map((call) => {
        const { name, input } = resolveCall(call, tools);
        return typeof input === "string" ? { name, arguments: input } : { name, input };
      });
      return { reason: reply.finish, calls, usage: usageOf(reply) };
    },
  });
  return { ...provider, ...player.controls() };
}
