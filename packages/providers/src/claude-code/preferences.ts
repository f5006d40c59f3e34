import type { AgentEvent, PromptOptions } from "@turnwise/transcript/provider";
import { ignoredSettings } from "../agent/index.ts";
import { fitEffort } from "../effort.ts";
import type { Channel } from "./channel.ts";
import { program } from "./protocol.ts";

/** Its other modes decide permissions in the gate's place. */
export const modes = ["default", "plan"];

const efforts = ["low", "medium", "high", "xhigh", "max"];

/** The model, effort and mode that the process has. Claude Code keeps them, so each prompt sends what differs. */
export class Preferences {
  /** Claude Code also changes this itself, on entering and leaving plan mode. */
  mode = "default";
  #model: string | undefined;
  #effort: string | undefined;

  constructor(model: string | undefined) {
    this.#model = model;
  }

  async apply(channel: Channel, { model, settings }: PromptOptions, emit: (event: AgentEvent) => void): Promise<void> {
    for (const notice of ignoredSettings(program.name, settings)) emit(notice);
    const effort = fitEffort(settings.effort, efforts, (words) =>
      emit({ type: "notice", code: "setting-ignored", level: "warning", message: `${program.name} ${words}` }),
    );
    if (model !== this.#model) await channel.control({ subtype: "set_model", model });
    this.#model = model;
    if (effort !== this.#effort) {
      await channel.control({ subtype: "apply_flag_settings", settings: { effortLevel: effort ?? null } });
    }
    this.#effort = effort;
    const mode = settings.mode ?? "default";
    if (mode !== this.mode) await channel.control({ subtype: "set_permission_mode", mode });
    this.mode = mode;
  }
}
