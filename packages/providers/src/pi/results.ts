/** Makes the result of one of the agent's own tools fit for its model to read. */
import { realpathSync, statSync } from "node:fs";
import { resolve, sep } from "node:path";
import type { JsonObject } from "@turnwise/transcript";
import type { AgentHost } from "@turnwise/transcript/provider";
import { z } from "zod";
import { intentOf } from "./intents.ts";
import type { Place } from "./paths.ts";
import { filterOmpSearch, filterPiSearch } from "./searches.ts";
import * as wire from "./wire.ts";

export const toolResult = z.object({
  content: wire.content,
  /** The files that one of Oh My Pi's searches found. */
  files: wire.optional(z.array(z.string())),
  /** The file behind one of its URLs. */
  resolvedPath: wire.text,
});
type Call = z.infer<typeof toolResult> & { toolName: string; input: JsonObject };

const SEARCHES = ["grep", "ast_grep", "ast_edit"];
const UNSEARCHED = "Files that need approval were not searched. To ask for one, give its own path.";

/** Gives the new content, or nothing if the result may be read as it is. */
export async function screenResult(call: Call, place: Place, host: AgentHost): Promise<{ content?: wire.Block[] }> {
  const text = wire.textOf(call.content);
  const images = wire.imagesOf(call.content);
  if (await leavesSkill(call, host)) {
    return { content: [{ type: "text", text: "That is a link out of the skill. Read it by its own path." }] };
  }
  const screened = await host.screen({
    text: SEARCHES.includes(call.toolName) ? await readableMatches(text, call, place, host) : text,
    ...(images.length > 0 && { attachments: images }),
  });
  const { attachments = [] } = screened;
  const isSame = attachments.length === images.length && attachments.every(({ data }, at) => data === images[at]?.data);
  if (isSame && screened.text === text) return {};
  return { content: wire.blocksOf([{ type: "text", text: screened.text }, ...attachments]) };
}

async function readableMatches(text: string, call: Call, place: Place, host: AgentHost): Promise<string> {
  const { actions } = intentOf(call.toolName, call.input, place);
  const named = actions.flatMap(({ effect, target }) => (effect === "read" && target ? [target] : []));
  const verdicts = new Map<string, Promise<boolean>>();
  function isAllowed(target: string): Promise<boolean> {
    const verdict = verdicts.get(target) ?? host.consult({ effect: "read", target }).then((said) => said === "allow");
    verdicts.set(target, verdict);
    return verdict;
  }
  // The gate has let through what the call named, but a yes to a folder is no yes to the secrets in it.
  const mayRead = async (file: string): Promise<boolean> => named.includes(file) || isAllowed(file);
  const folders = named.filter((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory());
  let shown = text;
  if (place.dialect === "omp") {
    shown = await filterOmpSearch(
      text,
      { files: call.files ?? [], cwd: place.cwd, pattern: call.input.pattern },
      mayRead,
    );
  } else if (folders[0]) shown = await filterPiSearch(text, folders[0], mayRead);
  return (await Promise.all(folders.map(isAllowed))).every(Boolean) ? shown : `${shown}\n\n${UNSEARCHED}`;
}

/** A skill's own files are read unasked, but one of them may be a link to anything. */
async function leavesSkill({ input, resolvedPath }: Call, host: AgentHost): Promise<boolean> {
  const inside = /^skill:\/\/[^/]+\/([^:]+)/.exec(String(input.path))?.[1];
  if (!inside || !resolvedPath) return false;
  const steps = inside.split("/").filter((part) => part && part !== ".");
  const skill = realpathSync(resolve(resolvedPath, ...steps.map(() => "..")));
  const target = realpathSync(resolvedPath);
  return !target.startsWith(skill + sep) && (await host.consult({ effect: "read", target })) !== "allow";
}
