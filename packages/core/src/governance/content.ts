import type { MediaPart, Part, Section } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import { blocked } from "./blocked.ts";
import type { Detector } from "./pii.ts";

export type ContentAction = "warn" | "redact" | "block";

export interface Rule extends Detector {
  name: string;
  action: ContentAction;
}

/** Applies each rule to a text. Notices and errors name the rule and never quote what it found. */
function screenText(rules: readonly Rule[], text: string, where: string, turn: Pick<TurnInfo, "notice">): string {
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

/** The titles of its sources are logged beside its text, which already had the notice for them. */
export function screenSection(rules: readonly Rule[], section: Section, turn: TurnInfo): Section {
  const where = `the ${section.name} section`;
  const label = (text: string): string => screenText(rules, text, where, { notice() {} });
  const sources = section.sources?.map(({ title, location, ...ids }) => ({
    ...ids,
    title: label(title),
    ...(location && { location: label(location) }),
  }));
  return { ...section, text: screenText(rules, section.text, where, turn), ...(sources && { sources }) };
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
  const known = await (await import("@turnwise/tools/convert")).identifyAttachment(part);
  const read = await known.read?.({ signal: turn.signal }).catch(() => undefined);
  const strict = known.type === "file" && rules.find(({ action }) => action !== "warn");
  if (!read || (read.unread && !read.onlyBlank)) {
    const problem = `attachment of type ${part.mediaType} cannot be checked${read ? ` in full (${read.unread})` : ""}`;
    const remedy = "Send it as text, or list a plugin that turns attachments into text before governance.";
    if (strict) throw blocked(strict.name, `an ${problem}`, remedy);
    turn.notice({ code: "not-screened", level: "info", message: `An ${problem}.` });
  }
  if (!read) return part;
  const screened = screenText(rules, read.text, "an attachment", turn);
  // A DOCX holds more than its text shows, such as deleted passages.
  if (screened === read.text && !(strict && known.mediaType.includes("wordprocessingml"))) return part;
  const mediaType = part.mediaType.startsWith("text/") ? part.mediaType : "text/plain";
  return { ...part, type: "file", mediaType, data: Buffer.from(screened).toString("base64") };
}
