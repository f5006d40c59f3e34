import type { Intent } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { refusal } from "../fs/refusal.ts";
import { isPlainlyPrivate, webAddress } from "./guard.ts";

export const PAGE_CHARACTERS = 40_000;

export const pageInput = z.object({
  url: z.string().min(1).max(8000),
  offset: z.int().min(0).optional().describe("The character to start at, to read on in a long page"),
});

export function describePage(url: string, asksForPrivate = false): Intent {
  const { host, hostname, href } = webAddress(url);
  const isPrivate = asksForPrivate && isPlainlyPrivate(hostname);
  return { actions: [{ effect: "network", target: host, ...(isPrivate && { private: true }) }], title: href };
}

export function partOf(text: string, offset = 0): string {
  if (offset > 0 && offset >= text.length)
    throw refusal(`The page has only ${text.length} characters.`, "Use a smaller offset.");
  const end = offset + PAGE_CHARACTERS;
  const part = text.slice(offset, end).replaceAll("\0", "").toWellFormed();
  return end < text.length ? `${part}\n[The page has ${text.length} characters. Read on with offset ${end}.]` : part;
}
