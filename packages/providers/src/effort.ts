/** The values of `settings.effort`, from the least thinking to the most. */
export const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/**
 * The effort to send to a model that takes only `taken`: the wanted one, or else the next above it, or else its highest.
 * `warn` is told of a change, in words that follow the model's name.
 */
export function fitEffort(
  wanted: string | undefined,
  taken: readonly string[],
  warn: (message: string) => void,
): string | undefined {
  if (wanted === undefined || taken.includes(wanted)) return wanted;
  if (taken.length === 0) {
    if (wanted !== "none") warn("does not reason, so `effort` is ignored.");
    return undefined;
  }
  const rank = EFFORTS.indexOf(wanted);
  const isTaken = (effort: string): boolean => taken.includes(effort);
  const nearest = rank === -1 ? undefined : (EFFORTS.slice(rank).find(isTaken) ?? EFFORTS.findLast(isTaken));
  warn(`has no effort "${wanted}", so it is ${nearest ? `"${nearest}"` : "ignored"}. It takes ${taken.join(", ")}.`);
  return nearest;
}
