interface Left {
  reason: string;
  provider?: string;
}

const WHY: Record<string, string> = {
  copied: "it was not made for this conversation",
  "not-configured": "that agent is no longer set up here",
  unsupported: "that agent has no way to erase it",
  failed: "erasing it failed",
  "files-remain": "some of its files could not be erased",
};

/** What a delete could not reach, in words. `undefined` if nothing was left. */
export function describeLeft(left: readonly Left[], nameOf: (provider: string) => string): string | undefined {
  const sentences = left.map(({ reason, provider }) =>
    reason === "damaged"
      ? "Part of its log could not be read, so agents may have sessions that were not found."
      : reason === "not-merged"
        ? "Its isolated folder was kept, because it has work that was not merged."
        : `A session of ${provider ? nameOf(provider) : "an agent"} may still hold its text: ${WHY[reason] ?? reason}.`,
  );
  return left.length > 0 ? ["The conversation was deleted.", ...new Set(sentences)].join(" ") : undefined;
}
