import type { ModelRequest } from "@turnwise/transcript/provider";
import type { Emit } from "./answer.ts";

/** Says that a preference was not followed: on a turn's first step, not after each tool result. */
export function ignored(request: ModelRequest, emit: Emit, message: string): void {
  if (request.messages.at(-1)?.role === "tool") return;
  emit({ type: "notice", code: "setting-ignored", level: "warning", message });
}

/** Reports what the newest message asks for that no model API has: a mode, or a kind of file that none reads. */
export function reportUnusable(request: ModelRequest, emit: Emit, readable = /^(image\/|application\/pdf$)/): void {
  if (request.settings.mode) ignored(request, emit, "`mode` is for agents, so this model ignores it.");
  const last = request.messages.at(-1);
  for (const part of last?.role === "user" ? last.parts : []) {
    if (part.type !== "file" || readable.test(part.mediaType)) continue;
    const message = `${part.name ?? "A file"} was left out: this model cannot read ${part.mediaType}.`;
    emit({ type: "notice", code: "media-unsupported", level: "warning", message });
  }
}
