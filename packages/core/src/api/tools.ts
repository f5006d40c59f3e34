import { resolve } from "node:path";
import type { Tool } from "@turnwise/tools";
import { untilAborted } from "@turnwise/tools/gate";
import { type Activity, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import { longId } from "../ids.ts";
import type { ConversationOptions, SendOptions } from "../options.ts";
import { pluginTools } from "../turn/hooks.ts";
import { turnInfo } from "../turn/info.ts";
import type { Runtime } from "./runtime.ts";
import { sendOnce } from "./turn-handle.ts";

/** `app.tools`: the host's tools. */
export class Tools {
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Those that were registered, or one set of them. */
  list(set?: string): Tool[] {
    const { registry } = this.#runtime;
    return set === undefined ? [...registry.all] : registry.select([set]).tools;
  }

  /** What a new turn would be offered: the registered tools and those that plugins add, such as MCP servers'. */
  available(): Promise<Tool[]> {
    const info = turnInfo(this.#runtime, { id: "" }, { signal: this.#runtime.closing });
    return untilAborted(info.signal, pluginTools(this.#runtime, this.list(), info));
  }

  /** The tools as a model sees them. */
  schema(set?: string): ToolSchema[] {
    return this.list(set).map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  }

  /** Offers it from the next step on. Returns the function that removes it. */
  add(tool: Tool): () => void {
    return this.#runtime.registry.add(tool);
  }

  /**
   * Calls a tool through the gate, as a model would: it is validated, decided, perhaps asked about, and audited.
   * A denial or failure is the activity's `status`; it rejects only if the call could not be made at all.
   */
  async execute(
    name: string,
    input: unknown = {},
    options: Pick<ConversationOptions, "cwd" | "owner"> & Pick<SendOptions, "actor" | "context" | "signal"> = {},
  ): Promise<Activity> {
    checkOptionNames(
      "tools.execute()",
      options,
      { cwd: true, owner: true, actor: true, context: true, signal: true },
      "invalid-input",
    );
    const { cwd, owner, ...forTurn } = options;
    const conversation = { id: longId(), cwd: cwd && resolve(cwd), owner, hidden: true };
    const turn = sendOnce(this.#runtime, { conversation, call: { name, input }, options: forTurn });
    const { activities, error } = await turn.result;
    if (error) throw TurnwiseError.from(error);
    return activities[0] ?? { id: turn.id, kind: "tool", name, input, status: "cancelled" };
  }
}
