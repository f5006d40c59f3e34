/** What a Claude model takes. Each generation refuses something that the one before it allowed. */
export interface Traits {
  /** `budget`: a number of tokens, off unless asked for. `adaptive`: an effort, off unless asked for. */
  thinking: "budget" | "adaptive" | "on-by-default" | "always";
  /** Its thinking is signed together with all that came before it in the request. */
  bindsThinking: boolean;
  takesTemperature: boolean;
  takesForcedTool: boolean;
  takesOutputFormat: boolean;
  /** Our default for the limit that every request must name. */
  maxOutputTokens: number;
}

/** Goes by the version in the name, so a later model is treated like the newest, and a stranger like Claude 4.5. */
export function traitsOf(model: string): Traits {
  const [, major, minor = 0] = /claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d)(?!\d))?/.exec(model) ?? [];
  const version = major ? Number(`${major}.${minor}`) : 4.5;
  const isAlwaysOn = version > 5 || /claude-(fable|mythos)/.test(model);
  return {
    thinking: isAlwaysOn ? "always" : version >= 5 ? "on-by-default" : version >= 4.6 ? "adaptive" : "budget",
    bindsThinking: version > 5,
    takesTemperature: version < 4.7,
    takesForcedTool: version <= 5 || /claude-haiku-5-5/.test(model),
    takesOutputFormat: version >= 4.5,
    maxOutputTokens: !major ? 16_384 : version >= 4.5 ? 64_000 : version >= 3.7 ? 32_000 : 4_096,
  };
}
