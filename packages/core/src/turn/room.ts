import type { Tool } from "@turnwise/tools";
import type { ContextUse, EventBody, Settings, Usage } from "@turnwise/transcript";
import { compact, repeated } from "../context/compaction.ts";
import { fitInstructions, historyBudget, PROMPT_SHARE } from "../context/handoff.ts";
import type { Summarizer } from "../context/summary.ts";
import { compactionFor, furthest, savedBy, type View, viewOf } from "../context/view.ts";
import { tokensIn } from "../estimate.ts";
import type { Compaction } from "../log/history.ts";
import { TOKENS_PER_MEDIA, tokensOfAll } from "../log/tokens.ts";
import type { Target } from "../targets.ts";
import type { Run } from "./run.ts";
import { asText } from "./summarizer.ts";

/**
 * After an overflow, an earlier compaction is reused only if it was made for a large enough window. A window of this
 * many tokens always counts as large enough.
 */
const LARGE_WINDOW = 100_000;

/** An agent's `session` is `new` if it is about to be given the history, and `resumed` if it has its own. */
export interface Fit {
  window?: number;
  tools: readonly Tool[];
  session?: "new" | "resumed";
}

/** Fits the instructions, the history and the answer into one provider's window. */
export class Room {
  /** The run's instructions, shortened if they do not fit. */
  instructions: string | undefined;
  /** The window for which the history in an agent's session was shortened, if it was. */
  shortenedFor: number | undefined;
  readonly #run: Run;
  readonly #target: Target;
  readonly #summarizer: () => Summarizer | undefined;
  #window: number | undefined;
  #tools: readonly Tool[] = [];
  #compaction: Compaction | undefined;
  #maxOutputTokens: number | undefined;

  constructor(run: Run, target: Target, summarizer: () => Summarizer | undefined) {
    this.#run = run;
    this.#target = target;
    this.#summarizer = summarizer;
    this.instructions = run.instructions;
    this.shortenedFor = run.history.bindings.get(target.provider.id)?.window;
  }

  /** The history as this provider gets it. */
  read(): View {
    return viewOf(this.#run.history, this.#compaction);
  }

  /** How full the window is after a step. Without the provider's count, it is estimated. */
  after({ inputTokens, outputTokens = 0 }: Usage = {}): ContextUse {
    const { history } = this.#run;
    const estimate = (): number =>
      history.tokens - savedBy(this.#compaction) + tokensIn((this.instructions ?? "") + JSON.stringify(this.#tools));
    return {
      tokens: Math.ceil((inputTokens || estimate()) + outputTokens),
      ...(this.#window && { window: this.#window }),
    };
  }

  /** The settings, with an output limit that fits. */
  limit(settings: Settings): Settings {
    return this.#maxOutputTokens ? { ...settings, maxOutputTokens: this.#maxOutputTokens } : settings;
  }

  /** Estimates the tokens of attached files from the text in them. */
  weighFiles(): Promise<void> {
    return this.#run.history.weigh(async (file) => {
      const tokens = tokensOfAll(await asText(this.#run, this.#target.provider, [{ role: "user", parts: [file] }]));
      // A provider that receives a media file directly counts more tokens than the file's text alone.
      const isMedia = file.type !== "text" && /^(image|audio|video)\/|pdf/i.test(file.mediaType);
      return isMedia ? Math.max(tokens, TOKENS_PER_MEDIA) : tokens;
    });
  }

  async fit({ window: given, tools, session }: Fit): Promise<void> {
    const { history } = this.#run;
    await this.weighFiles();
    this.#tools = tools;
    // A model's overflow may have told us its window since it was first asked.
    const window = session ? given : (this.#window ?? given);
    const budget = this.#budgetIn(window);
    this.#compaction = undefined;
    if (session === "resumed") return;
    const fits = history.read().tokens <= budget;
    this.#compaction = compactionFor(history, { model: this.#target.reference, window, fits });
    if (this.read().tokens > budget) await this.#compact(budget, { window });
    if (session) this.shortenedFor = this.#compaction && window;
  }

  /** Makes the next request smaller, after the model said that it overflowed. Resolves to false if it cannot. */
  async shrink(window: number | undefined): Promise<boolean> {
    const { history, settings } = this.#run;
    const { reference } = this.#target;
    const { instructions } = this;
    const budget = this.#budgetIn(window);
    if (this.instructions !== instructions) return true;

    const { tokens } = this.read();
    const prompt = tokens + tokensIn((instructions ?? "") + JSON.stringify(this.#tools));
    const limit = this.limit(settings).maxOutputTokens ?? 0;
    const left = (window ?? Infinity) - prompt;
    if (tokens <= budget && left > 0 && limit > Math.min(left, prompt)) {
      this.#maxOutputTokens = Math.ceil(limit > left ? left * PROMPT_SHARE : limit / 4);
      const lowered = `so \`maxOutputTokens\` is ${this.#maxOutputTokens} in this turn`;
      this.#warn("setting-ignored", `${reference} has no room for an answer of ${limit} tokens, ${lowered}.`);
      return true;
    }

    // Try an earlier compaction first, since reusing its summary needs no model call.
    const least = Math.min(window ?? tokens / 2, LARGE_WINDOW);
    const known = furthest(
      history.compactions.filter((each) => each.model === reference || (each.window ?? 0) >= least),
    );
    if (known && viewOf(history, known).tokens < tokens) return this.#log(repeated(known));
    return tokens > budget
      ? this.#compact(budget, { window, overflowed: true })
      : this.#compact(tokens / 2, { overflowed: true });
  }

  /** Fits the instructions to the window, and gives the tokens that are left for the history. */
  #budgetIn(window: number | undefined): number {
    const { turn, history, instructions } = this.#run;
    const tools = this.#tools;
    if (window !== this.#window) {
      this.#window = window;
      this.instructions = fitInstructions(turn.port.ledger.instructions, { window, instructions, tools });
      const message = `${this.#target.reference} has no room for all of the project's instructions, so their middle was cut.`;
      if (this.instructions !== instructions) this.#warn("prompt-cut", message);
    }
    return historyBudget(history.read().tokens, { window, instructions: this.instructions, tools });
  }

  /**
   * Compacts the history to `budget` tokens. `window` is left out when our estimate says that the history fits, but the
   * model reported an overflow anyway.
   */
  async #compact(
    budget: number,
    { window, overflowed = false }: { window?: number; overflowed?: boolean },
  ): Promise<boolean> {
    const { reference } = this.#target;
    const summarizer = this.#summarizer();
    const event = await compact(this.#run.history, this.read(), { budget, summarizer, lastResort: overflowed });
    const barelyFits = (): boolean => !overflowed && this.read().tokens <= budget / PROMPT_SHARE;
    if (event?.dropped) {
      const cause = summarizer ? "no whole summary could be had" : "no `summarizer` is set";
      const isSpared = event.summarized === 0 && barelyFits();
      const message = isSpared
        ? `The history nearly fills the window of ${reference}, and ${cause}. It is sent as it is.`
        : `${reference} has no room for the whole history, and ${cause}, so ${event.dropped} older messages are left out. A provider with room gets them again.`;
      this.#warn("history-not-summarized", message);
      if (isSpared) return false;
    }
    if (event) this.#log({ ...event, window });
    if (!overflowed && !barelyFits())
      this.#warn(
        "prompt-too-long",
        `The prompt may not fit the window of ${reference}. Send less, or use a larger model.`,
      );
    return event !== undefined;
  }

  #log(event: EventBody<"context.compacted">): true {
    this.#run.scope.write({ ...event, model: this.#target.reference });
    this.#compaction = this.#run.history.compactions.at(-1);
    return true;
  }

  #warn(code: string, message: string): void {
    this.#run.scope.notice({ code, level: "warning", message });
  }
}
