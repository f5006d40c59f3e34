import { type Settings, TurnwiseError } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";
import { ignoredSettings } from "../agent/index.ts";
import type { Rpc } from "./rpc.ts";
import type * as wire from "./wire.ts";

export const MODES = ["default", "plan"];
export const EFFORTS = ["none", "minimal", "low", "medium", "high"];
const LEVELS = [...EFFORTS, "xhigh", "max"];

export function referenceOf({ provider, id }: { provider: string; id: string }): string {
  return `${provider}/${id}`;
}

/** Keeps a process on the model and effort that each prompt asks for, and otherwise on those it started with. */
export class Selection {
  /** That of the current model, in tokens. */
  window: number | undefined;
  readonly #rpc: Rpc;
  readonly #initial: wire.State;
  #model: string | undefined;
  #level: string | undefined;

  constructor(rpc: Rpc, initial: wire.State) {
    this.#rpc = rpc;
    this.#initial = initial;
    this.reset(initial);
  }

  /** Loading a session may change both. */
  reset({ model, thinkingLevel }: wire.State): void {
    this.#model = model && referenceOf(model);
    this.#level = thinkingLevel;
    this.window = model?.contextWindow;
  }

  /** Sends nothing when nothing changes. Returns notices for what could not be followed. */
  async apply(model: string | undefined, settings: Settings): Promise<AgentEvent[]> {
    const { effort } = settings;
    const reference = model ?? (this.#initial.model && referenceOf(this.#initial.model));
    if (reference !== undefined && reference !== this.#model) await this.#setModel(reference, model === undefined);
    const knownEffort = LEVELS.find((level) => level === effort);
    const level = knownEffort === "none" ? "off" : (knownEffort ?? this.#initial.thinkingLevel);
    if (level !== undefined && level !== this.#level) {
      await this.#rpc.request("set_thinking_level", { level });
      // Pi takes the nearest level that the model has, and says nothing.
      this.#level = (knownEffort && (await this.#rpc.state()).thinkingLevel) || level;
    }

    const { name } = this.#rpc.dialect.program;
    const notices = ignoredSettings(name, settings);
    if (!effort || (knownEffort && level === this.#level)) return notices;
    const message = knownEffort
      ? `${name} has no effort "${effort}" for this model, so it is "${this.#level === "off" ? "none" : this.#level}".`
      : `${name} has no effort "${effort}". It takes ${LEVELS.join(", ")}.`;
    return [...notices, { type: "notice", code: "setting-ignored", level: "warning", message }];
  }

  async #setModel(reference: string, isDefault: boolean): Promise<void> {
    const models = await this.#rpc.models();
    const found = models.find((each) => referenceOf(each) === reference) ?? models.find(({ id }) => id === reference);
    if (models.length === 0) throw this.#rpc.error("It has no API key for any model");
    if (!found && isDefault) return;
    if (!found) {
      const problem = `${this.#rpc.dialect.program.name} has no model "${reference}" that it is signed in to.`;
      const remedy = `Use one such as ${models.slice(0, 5).map(referenceOf).join(", ")}.`;
      throw new TurnwiseError({ code: "unknown-model", problem, remedy });
    }
    await this.#rpc.request("set_model", { provider: found.provider, modelId: found.id });
    this.#model = reference;
    this.window = found.contextWindow;
    this.#level = undefined;
  }
}
