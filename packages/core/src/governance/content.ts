import type { MediaPart, Part } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import { blocked } from "./blocked.ts";
import type { Detector } from "./pii.ts";

export type ContentAction = "warn" | "redact" | "block";

export interface Rule extends Detector {
  name: string;
  action: ContentAction;
}

/** Applies each rule to a text. Notices and errors name the rule and never quote what it found. */
export function screenText(
  rules: readonly Rule[],
  text: string,
  where: string,
  turn: Pick<TurnInfo, "notice">,
): string {
  let screened = text;
  for (const { name, action, pattern, extent } of rules) {
    let found = 0;
    const redacted = screened.replace(pattern, (match) => {
      const length = extent?.(match) ?? match.length;
      if (length === 0) return match;
      found++;
      return `[redacted ${name}]${match.slice(length)}`;
    });
    if (found === 0) continue;
    if (action === "block") throw blocked(name, `it matched in ${where}`, "Take that out and send again.");
    if (action === "redact") screened = redacted;
    const message = `The rule "${name}" ${action === "redact" ? "redacted" : "found"} ${found} ${found === 1 ? "match" : "matches"} in ${where}.`;
    turn.notice({ code: "governance", level: "warning", message });
  }
  return screened;
}

export async function screenParts(
  rules: readonly Rule[],
  parts: readonly Part[],
  where: string,
  turn: TurnInfo,
): Promise<Part[]> {
  const screened: Part[] = [];
  for (const part of parts) {
    screened.push(
      part.type === "text"
        ? { ...part, text: screenText(rules, part.text, where, turn) }
        : await screenMedia(rules, part, turn),
    );
  }
  return screened;
}

/** A file with something to redact is replaced by its redacted text. */
async function screenMedia(rules: readonly Rule[], given: MediaPart, turn: TurnInfo): Promise<MediaPart> {
  const part =
    given.name === undefined ? given : { ...given, name: screenText(rules, given.name, "an attachment's name", turn) };
  // Whatever a part calls itself, only a picture has no text to read.
  const isFile = part.type === "file" || !/^image\/(?!svg)/i.test(part.mediaType);
  const text = isFile ? await textOf(part).catch(() => undefined) : undefined;
  if (text !== undefined) {
    const screened = screenText(rules, text, "an attachment", turn);
    const mediaType = part.mediaType.startsWith("text/") ? part.mediaType : "text/plain";
    return screened === text
      ? part
      : { ...part, type: "file", mediaType, data: Buffer.from(screened).toString("base64") };
  }
  const strict = isFile && rules.find(({ action }) => action !== "warn");
  if (strict) {
    const remedy = "Send it as UTF-8 text or PDF, or list a plugin that turns attachments into text before governance.";
    throw blocked(strict.name, `an attachment of type ${part.mediaType} cannot be checked`, remedy);
  }
  turn.notice({
    code: "not-screened",
    level: "info",
    message: `An attachment of type ${part.mediaType} could not be checked.`,
  });
  return part;
}

async function textOf({ mediaType, data = "" }: MediaPart): Promise<string> {
  const bytes = Buffer.from(data, "base64");
  if (/^application\/pdf/i.test(mediaType) || bytes.subarray(0, 5).toString() === "%PDF-") {
    return (await (await import("@turnwise/tools/convert")).pdfToPages(bytes)).join("\n\n");
  }
  if (bytes.includes(0)) throw new Error("It is not text.");
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
}
