import { isTurnwiseError, messageOf } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Plugin, PluginHost, TurnInfo } from "@turnwise/transcript/plugin";
import type { ModelReference } from "../options.ts";
import { listOf } from "../targets.ts";

/** The rules read English. Other languages go to the classifier, unless the message is short or a list. */
export interface RouterOptions {
  /** The team's id. Only the turns that are sent to it are routed. */
  team: string;
  /** Takes the turns that one model or agent does better. */
  single: ModelReference;
  /** A small model that decides when no rule does. Without one, such turns go to `single`. */
  classifier?: ModelReference;
}

interface Choice {
  team: boolean;
  reason: string;
}

/** The rules read only this much, so that a pasted document costs nothing and sways nothing. */
const MAX_CHARACTERS = 2000;
const SHORT_WORDS = 12;

const EDITS =
  /\b(fix|edit|change|modify|refactor|rename|implement|patch|rewrite|update|add|remove|delete|replace|migrate|debug)\b/i;
const CODE =
  /\b(code(base)?|bug|function|method|class|module|component|file|tests?|repo(sitory)?|import|endpoint|type error)s?\b|\w\.(tsx?|jsx?|mjs|py|rs|go|java|rb|cs|cpp|c|h|php|swift|kt|css|html|sql|json|ya?ml|toml)\b/i;
const BREADTH =
  /\b(in parallel|independently|separately|each of|compare|pros and cons|from (several|multiple|different) (angles|perspectives|sources))\b/i;
const LIST_ITEM = /^[ \t]*(\d+[.)]|[-*•])[ \t]/gm;

const VERDICT = {
  type: "object",
  properties: { team: { type: "boolean" }, reason: { type: "string" } },
  required: ["team", "reason"],
};

/** Decides for each turn between a team and one model. The choice and its reason are in `turn.started`. */
export function router(options: RouterOptions): Plugin {
  checkOptionNames("router()", options, { team: true, single: true, classifier: true });
  const { team, single, classifier } = options;
  let host: PluginHost;

  async function classify(text: string, turn: TurnInfo): Promise<Choice> {
    if (!classifier) return { team: false, reason: "No rule called for the team." };
    const instructions =
      "Decide who should take the user's request. Answer team: true only if it splits into parts that different " +
      "specialists could do side by side. If it asks to edit a project's code, answer team: false. Do not carry it out.";
    try {
      const verdict = (await host.models.chat(listOf(classifier), text, { instructions, output: VERDICT, turn }))
        .output as Choice;
      return { team: verdict.team, reason: `The classifier said: ${verdict.reason}` };
    } catch (error) {
      if (turn.signal.aborted || isTurnwiseError(error, "blocked")) throw error;
      return { team: false, reason: `The classifier failed: ${messageOf(error)}` };
    }
  }

  /** `continue()` has no input, and whoever began the work finishes it. */
  async function asBefore({ conversationId }: TurnInfo): Promise<Choice> {
    const [last] = (await host.store.scan({ types: ["turn.started"], conversationId, limit: 1 })).items;
    return { team: last?.type === "turn.started" && last.using === team, reason: "It goes on from the last turn." };
  }

  return {
    name: "router",
    setup(given) {
      host = given;
    },
    async route(turn) {
      if (turn.model[0] !== team) return undefined;
      const text = turn.input
        .flatMap((part) => (part.type === "text" ? part.text : []))
        .join("\n")
        .slice(0, MAX_CHARACTERS);
      const hasImages = turn.input.some(({ type }) => type === "image");
      const choice =
        turn.input.length === 0 ? await asBefore(turn) : (byRule(text, hasImages) ?? (await classify(text, turn)));
      return { model: choice.team ? turn.model : listOf(single), reason: choice.reason };
    },
  };
}

function byRule(text: string, hasImages: boolean): Choice | undefined {
  if (EDITS.test(text) && CODE.test(text))
    return { team: false, reason: "It asks to edit code, which one agent does with one view of it." };
  if (hasImages) return { team: true, reason: "It has images." };
  if (BREADTH.test(text) || (text.match(LIST_ITEM)?.length ?? 0) >= 3)
    return { team: true, reason: "It has several independent parts." };
  // Some languages put no spaces between words.
  const isShort = text.length <= SHORT_WORDS * 10 && text.trim().split(/\s+/).length <= SHORT_WORDS;
  return isShort ? { team: false, reason: "It is short." } : undefined;
}
