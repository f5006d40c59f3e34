import type { UsageLimit } from "@turnwise/transcript/provider";

type Reading = { [Field in "windowMs" | "usedPercent" | "resetsAt"]?: number | undefined };

/** The windows of one account's subscription, as its agent last reported each. Nothing here asks the vendor. */
export class Limits {
  readonly #windows = new Map<string, UsageLimit>();

  /** Replaces one window's reading. One that says nothing leaves the last in place. */
  report(name: string, reading: Reading): void {
    const known = Object.entries(reading).filter(([, value]) => Number.isFinite(value));
    if (known.length > 0) this.#windows.set(name, { ...Object.fromEntries(known), reportedAt: Date.now() });
  }

  /** When the last of the windows that are used up resets, among those whose names start with `prefix`. */
  spentUntil(prefix = ""): number | undefined {
    const resets = [...this.#windows].flatMap(([name, { usedPercent = 0, resetsAt = 0 }]) =>
      name.startsWith(prefix) && usedPercent >= 100 && resetsAt > Date.now() ? resetsAt : [],
    );
    return resets.length > 0 ? Math.max(...resets) : undefined;
  }

  /** For `status()`. A window that has reset since its reading is left out, as its use is no longer known. */
  status(): { limits?: UsageLimit[] } {
    const limits = [...this.#windows.values()].filter(({ resetsAt = Infinity }) => resetsAt > Date.now());
    return limits.length > 0 ? { limits: structuredClone(limits) } : {};
  }
}

/** Vendors give times in seconds since 1970. */
export function fromSeconds(seconds: number | null | undefined): number | undefined {
  return seconds ? seconds * 1000 : undefined;
}
